#pragma once

#include "personalities/tuning/features.hpp"
#include "pmix_server/exchange/job_info.hpp"
#include "shell/model/plan.hpp"

namespace jobshell {

// The rank that reads the user's terminal gets its own pseudo-terminal, as a debugger needs.
struct TerminalRank {
    Rank rank = 0;
    uint16_t rows = 0;
    uint16_t columns = 0;
};

// A job as it is put on a tree: its plan, and what the root adds to it.
struct JobSpec {
    JobId id = 0;
    JobPlan plan;
    std::vector<Vertex> vertices; // of the shell on each of the plan's hosts
    std::string name_space;
    // For each node, the most tasks that it may have while this job runs, counting other jobs'
    // tasks.
    std::vector<uint32_t> node_tasks;

    uint32_t umask = 0;
    std::vector<Limit> caller_limits;
    std::optional<TerminalRank> terminal;
    bool starts_stopped = false; // until a debugger has attached

    // For a spawned job. They are numbered from 1 below the job that the user started.
    uint32_t spawn_number = 0;
    std::string parent_name_space;
    Rank parent_rank = 0;
    std::map<std::string, std::string> preput;
    Features parent_features = 0; // parent and child must choose the same transport

    // Past the last node for a shell that runs none of the job's tasks.
    NodeId node_at(Vertex vertex) const {
        return std::ranges::find(vertices, vertex) - vertices.begin();
    }
};

} // namespace jobshell
