#pragma once

// Gives each rank what srun would give it of a Slurm allocation. Elsewhere these do nothing.

#include "shell/plan/plan.hpp"
#include "shell/plan/resources.hpp"

namespace jobshell {

// Gives the apps their CPUs and GPUs, and orders the ranks as the job's --distribution says.
void follow_allocation(JobPlan& job, const CommandLine& command, const Resources& resources);

// The variables that srun would set for an app's tasks. The user's own edits come after them.
std::vector<Edit> allocation_edits(const JobPlan& job, const Resources& resources, size_t app);

} // namespace jobshell
