#pragma once

#include "shell/cli/command_line.hpp"
#include "shell/plan/plan.hpp"

namespace jobshell {

// Places the job as I_MPI_PIN_DOMAIN and its kin say, and returns whether they say anything. They
// count as mpiexec.hydra, for a program built with Intel MPI, and where the command line sets them.
bool follow_intel_pinning(JobPlan& job, const CommandLine& command);

} // namespace jobshell
