#pragma once

// The second and third steps of placement.

#include "shell/placement/resource_sets.hpp"

namespace jobshell {

// Each task's CPUs, in the order of mapping; none for a task that is unbound.
std::vector<CpuSet> bind_tasks(const NodeTasks& node, const Hardware& hardware,
                               const Mapping& mapping);

// The mapped tasks in the order of their ranks.
std::vector<size_t> rank_tasks(const NodeTasks& node, const Hardware& hardware,
                               const Mapping& mapping);

// The rounds in which tasks get their ranks, given the objects that each touches. An object numbers
// one task in a round, or with `fills` all of its own.
std::vector<std::vector<size_t>>
rank_round_objects(const std::vector<std::vector<size_t>>& objects_of_task, bool fills);

} // namespace jobshell
