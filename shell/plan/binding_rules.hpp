#pragma once

// What each launcher makes of the placement options, and of their absence.

#include "shell/plan/plan.hpp"
#include "shell/plan/rank_layout.hpp"

namespace jobshell {

// Completes the job's placement. It needs the job's apps and personalities.
void settle_placement(JobPlan& job, const CommandLine& command, const RankLayout& layout);

} // namespace jobshell
