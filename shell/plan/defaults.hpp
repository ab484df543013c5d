#pragma once

#include "lua-free-config/config.hpp"
#include "shell/cli/command_line.hpp"
#include "support/environment.hpp"

namespace jobshell {

// Adds what the command line leaves open: first from the MCA parameters and variables that steer
// the other launchers, then from the config's [defaults].
CommandLine with_defaults(CommandLine command, const Environment& environment,
                          const Config& config);

} // namespace jobshell
