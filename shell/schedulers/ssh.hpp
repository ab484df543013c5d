#pragma once

#include "support/environment.hpp"

namespace jobshell {

// The value for RemoteShell::command. It comes from the command line, or else from the variables by
// which Open MPI and Hydra let a user replace ssh, or else is the scheduler's own remote shell if
// that exists.
std::vector<std::string> remote_shell_command(std::string agent, std::string arguments,
                                              const Environment& environment,
                                              std::string_view schedulers_own);

} // namespace jobshell
