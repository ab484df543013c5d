#pragma once

#include "shell/cli/command_line.hpp"

namespace jobshell {

// Throws for options that do not go together.
void check_command_line(const CommandLine& command);

} // namespace jobshell
