#pragma once

#include "shell/cli/command_line.hpp"
#include "shell/plan/caller.hpp"

namespace jobshell {

// Carries out --pool: starts a shell on every host, runs the command, and serves the jobs that it
// submits. Returns the command's status.
int run_pool(const CommandLine& command, const Caller& caller);

} // namespace jobshell
