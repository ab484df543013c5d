#pragma once

// What a JobPlan asks of one node's hardware.

#include "shell/placement/placement.hpp"
#include "shell/plan/plan.hpp"

namespace jobshell {

// Whether any task is to be bound or given GPUs.
bool wants_placement(const JobPlan& plan);

// Whether the Topology must have I/O devices.
bool wants_gpus(const JobPlan& plan);

// What the job must hold on a node that has `whole`, to share none of it with another job: at
// least a core for each task. It may be more than the node has.
NodeCounts demand_on(const JobPlan& plan, NodeId node, const NodeCounts& whole);

// One binding for each of the node's ranks, in order, inside the CPUs that this process may use
// and the job's share. Throws, with the counts, if the request cannot be met.
std::vector<Binding> place(const JobPlan& plan, NodeId node, Topology& topology,
                           const Environment& inherited);

// "CPUs 0-3, CUDA_VISIBLE_DEVICES=1", or "unbound".
std::string binding_text(const Binding& binding);

} // namespace jobshell
