#pragma once

#include "shell/cli/command_line.hpp"

namespace jobshell::control {

// Carries out --ps or --stacks: finds the job's root on this machine, and shows its answer.
int ask_about_job(const CommandLine& command);

} // namespace jobshell::control
