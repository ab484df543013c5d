#pragma once

// Slurm's --gpu-bind: how srun would share a node's GPUs out among its tasks.

#include "support/environment.hpp"

#include <cstdint>
#include <string>
#include <vector>

namespace jobshell {

struct GpuClaim {
    std::string binding;  // "per_task:2", "single:4", "closest", "map_gpu:1,0*2" or "mask_gpu:0x3"
    std::string cpu_list; // "0-3,8"; empty if the task is unbound
};

// Throws for a binding that is none of those.
void check_gpu_binding(const std::string& binding);

// The variables that narrow the node's lists of GPUs, for each task by local rank. A task with an
// empty binding gets none.
std::vector<Environment> bind_allocated_gpus(const std::vector<GpuClaim>& claims,
                                             const Environment& inherited);

} // namespace jobshell
