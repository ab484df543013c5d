#pragma once

#include "shell/cli/command_line.hpp"
#include "shell/model/caller.hpp"

namespace jobshell {

// Reads the config, and completes the command line's job with the defaults and its dialect's rules.
JobRequest make_request(CommandLine command, const Caller& caller);

} // namespace jobshell
