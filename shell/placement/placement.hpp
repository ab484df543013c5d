#pragma once

#include "shell/placement/node_tasks.hpp"
#include "shell/placement/topology.hpp"
#include "support/environment.hpp"

namespace jobshell {

// Where one task runs inside its node. What describes CPUs is empty or 0 if it is unbound.
struct Binding {
    std::vector<unsigned> cpus; // the kernel's numbers; empty for another machine's topology
    std::string cpu_list;       // "0-3,8"
    std::string core_list;      // the same in hwloc's numbers for cores
    uint32_t cores = 0;
    uint32_t hwthreads = 0;
    std::string openmp_places; // "{0:4},{4:4}", if the request sets them

    // For PMIx.
    std::string cpuset;   // "hwloc:0-3,8"
    std::string locality; // "SK0:L30:L20:L10:CR0:HT0-3:NM0"

    std::string gpu_variable; // empty if the task gets none; set it after the app's edits
    std::string gpu_list;
    Environment allocated_gpus; // the scheduler's lists of GPUs, narrowed to the task's

    // The kernel's numbers of the NUMA nodes for its memory. Empty if it keeps jobshell's policy,
    // and for another machine's topology.
    std::vector<unsigned> memory_nodes;

    std::string warning; // about the whole node, so only its first task has one
};

bool wants_gpus(const PlacementRequest& request);

// One binding for each task. Throws, with the counts, if the request cannot be met.
std::vector<Binding> place(NodeTasks node, Topology& topology);

// What the tasks need for themselves on a node that has `whole`.
NodeCounts demand(const NodeTasks& node, const NodeCounts& whole);

// The cores and GPUs that this process may use, which a Share indexes. The topology needs I/O
// devices.
NodeCounts count_node(Topology& topology, const Environment& environment);
uint32_t count_objects(Topology& topology, Level level);

} // namespace jobshell
