#pragma once

#include "shell/placement/request.hpp"
#include "shell/placement/topology.hpp"
#include "support/environment.hpp"

#include <functional>

namespace jobshell {

// Where one task runs inside its node.
struct Binding {
    // The OS numbers to bind to. Empty if the task is unbound, or the topology is not this
    // machine's.
    std::vector<unsigned> cpus;
    std::string cpu_list; // "0-3,8"; empty if the task is unbound

    // For PMIx. An unbound task is described by all the CPUs that jobshell was given.
    std::string cpuset;   // "hwloc:0-3,8"
    std::string locality; // "SK0:L30:L20:L10:CR0:HT0-3:NM0"

    std::string gpu_variable; // empty if the task asked for no GPU; set it after the app's edits
    std::string gpu_list;

    // The OS numbers of the NUMA nodes for its memory. Empty if it keeps jobshell's policy, or the
    // topology is not this machine's.
    std::vector<unsigned> memory_nodes;
};

// One job's tasks on one node.
struct NodeTasks {
    struct Task {
        uint32_t cores = 0; // 0 if not asked for
        uint32_t gpus = 0;
        // Reads the task's environment. Only a job that asks for GPUs needs it.
        std::function<std::optional<std::string>(std::string_view name)> lookup;
    };

    std::string host;
    const PlacementRequest& request;
    std::optional<Share> share;
    std::vector<Task> tasks; // by local rank
};

// One binding for each task. Throws, with the counts, if the request cannot be met.
std::vector<Binding> place(const NodeTasks& node, Topology& topology);

// What the tasks need for themselves on a node that has `whole`.
NodeCounts demand(const NodeTasks& node, const NodeCounts& whole);

// What this process may use, and so what a Share counts in. The topology needs I/O devices.
NodeCounts count_node(Topology& topology, const Environment& environment);

} // namespace jobshell
