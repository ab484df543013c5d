#pragma once

// What a JobPlan asks of one node's hardware.

#include "shell/model/plan.hpp"
#include "shell/placement/placement.hpp"

namespace jobshell {

// Whether any task is to be bound, or asks for GPUs itself.
bool wants_placement(const JobPlan& plan);

// Whether any task gets GPUs, also by the scheduler's binding, so that the Topology must have I/O
// devices.
bool wants_gpus(const JobPlan& plan);

// What the job must reserve on a node of size `whole` so as to share nothing with another job: at
// least a core for each task. It may be more than the node has.
NodeCounts demand_on(const JobPlan& plan, NodeId node, const NodeCounts& whole);

// One binding for each of the node's ranks, in order, inside the CPUs that this process may use
// and the job's share. Throws, with the counts, if the request cannot be met.
std::vector<Binding> place(const JobPlan& plan, NodeId node, Topology& topology,
                           const Environment& inherited,
                           const std::vector<uint32_t>& busy_cpus = {});

// "CPUs 0-3, CUDA_VISIBLE_DEVICES=1", or "unbound".
std::string binding_text(const Binding& binding);

} // namespace jobshell
