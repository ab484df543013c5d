#pragma once

#include "support/environment.hpp"

namespace jobshell {

// RemoteShell::command, from what the command line says or else from the variables by which Open
// MPI and Hydra let a user replace ssh and add arguments.
std::vector<std::string> remote_shell_command(std::string agent, std::string arguments,
                                              const Environment& environment);

} // namespace jobshell
