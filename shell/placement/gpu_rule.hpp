#pragma once

// Slurm's --gpu-bind: how srun would share a node's GPUs out among its tasks.

#include <cstdint>
#include <string>
#include <vector>

namespace jobshell {

struct GpuRule {
    enum class Kind : uint8_t { per_task, single, closest, masks };

    Kind kind = Kind::closest;
    uint64_t count = 1;          // GPUs for each task, or tasks on each GPU
    std::vector<uint64_t> masks; // by local rank, over and over
};

// "per_task:2", "single:4", "closest", "map_gpu:1,0*2" or "mask_gpu:0x3". Throws for anything else.
GpuRule parse_gpu_rule(const std::string& binding);

} // namespace jobshell
