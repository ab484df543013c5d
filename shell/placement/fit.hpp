#pragma once

#include "shell/placement/rank_layout.hpp"

namespace jobshell {

// The job's plan on `free`: the Resources that it was resolved on, or the part of them that other
// jobs have left. Throws DoesNotFit if that is too little for the size that it got there. It does
// no I/O, so an event loop may call it.
JobPlan fit(const ResolvedJob& job, const Resources& free);

// Gives the plan the layout's hosts and placement.
void apply_layout(JobPlan& plan, const ResolvedJob& job, const RankLayout& layout);

} // namespace jobshell
