#pragma once

#include "shell/cli/command_line.hpp"
#include "shell/plan/plan.hpp"

namespace jobshell {

// Prints the plan's warnings, and what -v and --dry-run ask for.
void announce(const Plan& plan, const CommandLine& command);

} // namespace jobshell
