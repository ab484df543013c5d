#pragma once

#include "shell/cli/command_line.hpp"
#include "shell/plan/plan.hpp"

namespace jobshell {

// The plan's warnings, and under -v what was chosen and why. announce() prints it on stderr.
std::string announcement(const Plan& plan, const CommandLine& command);
void announce(const Plan& plan, const CommandLine& command);

// For --dry-run. Both throw if this node's tasks cannot be placed.
std::string plan_as_text(const Plan& plan);
std::string plan_as_json(const Plan& plan);

} // namespace jobshell
