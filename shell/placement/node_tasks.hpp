#pragma once

#include "shell/placement/request.hpp"

#include <functional>
#include <string>

namespace jobshell {

// One job's tasks on one node.
struct NodeTasks {
    struct Task {
        uint32_t rank = 0;
        uint32_t app = 0;
        uint32_t cores = 0; // 0 if not asked for
        uint32_t gpus = 0;
        uint32_t allocated_cpus = 0; // the scheduler's count: a wish, never a reason to refuse

        // Reads the task's environment. Only a job that asks for GPUs needs it.
        std::function<std::optional<std::string>(std::string_view name)> lookup = {};
    };

    std::string host;
    PlacementRequest request;
    std::optional<Share> share;
    std::vector<Task> tasks; // by local rank
};

} // namespace jobshell
