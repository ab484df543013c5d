#pragma once

#include "shell/placement/topology.hpp"
#include "shell/plan/plan.hpp"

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
};

// Whether any task is to be bound or given GPUs.
bool wants_placement(const JobPlan& plan);

// Whether the Topology must have I/O devices.
bool wants_gpus(const JobPlan& plan);

// One binding for each of the node's ranks, in order, inside the CPUs that this process may use.
// Throws, with the counts, if the request cannot be met.
std::vector<Binding> place(const JobPlan& plan, NodeId node, Topology& topology,
                           const Environment& inherited);

} // namespace jobshell
