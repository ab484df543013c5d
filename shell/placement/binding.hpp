#pragma once

// The second and third steps of placement.

#include "shell/placement/resource_sets.hpp"

namespace jobshell {

// Each task's CPUs, in the order of mapping; none for a task that is unbound.
std::vector<CpuSet> bind_tasks(const NodeTasks& node, const Hardware& hardware,
                               const Mapping& mapping);

// The mapped tasks in the order of their ranks, as the rounds in which they get them.
std::vector<std::vector<size_t>> rank_tasks(const NodeTasks& node, const Hardware& hardware,
                                            const Mapping& mapping);

} // namespace jobshell
