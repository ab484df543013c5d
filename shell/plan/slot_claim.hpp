#pragma once

#include "shell/plan/planner.hpp"
#include "support/fd.hpp"

namespace jobshell {

// Keeps apart the jobshells that one user runs side by side in an allocation, on one machine. Each
// claims its slots, cores and GPUs for as long as this lives.
class SlotClaim {
public:
    // If other jobs have claimed part of the run's plan, moves the run to what is left. It may wait
    // for room, as the job's MappingRules say.
    explicit SlotClaim(PlannedRun& run);

private:
    Fd locks_;
};

} // namespace jobshell
