#pragma once

#include "shell/model/placement_request.hpp"
#include "support/environment.hpp"
#include "support/error.hpp"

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
        uint32_t allocated_cpus = 0;  // the scheduler's count: a hint, never a reason to refuse
        std::string gpu_binding = {}; // the scheduler's, for a task that asks for no `gpus`

        // Reads the task's environment. Only a job that asks for GPUs needs it.
        std::function<std::optional<std::string>(std::string_view name)> lookup = {};
    };

    std::string host;
    PlacementRequest request;
    std::optional<Share> share;
    std::vector<Task> tasks;              // by local rank
    Environment inherited = {};           // for tasks with a `gpu_binding`
    std::vector<uint32_t> busy_cpus = {}; // of other jobs' bound tasks; avoided if enough is left
    mutable std::string warning;          // the first warning from placing these tasks

    // Handles a pin to a CPU or GPU that the node lacks. Returns if the rule is to skip it.
    void note_missing(PlacementRequest::Missing rule, const Error& error) const {
        if (rule == PlacementRequest::Missing::refuse)
            throw error;
        if (rule == PlacementRequest::Missing::warn && warning.empty())
            warning = error.what() + std::string("; it is skipped");
    }
};

} // namespace jobshell
