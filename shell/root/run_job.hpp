#pragma once

#include "shell/plan/plan.hpp"

namespace jobshell {

// Runs the job to its end and returns jobshell's exit status.
int run_job(const Plan& plan);

} // namespace jobshell
