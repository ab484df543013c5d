#pragma once

#include "lua-free-config/options.hpp"
#include "shell/cli/command_line.hpp"
#include "shell/plan/caller.hpp"
#include "shell/plan/plan.hpp"

namespace jobshell {

// Where the streams of a job of `size` ranks go, in the forms of the command line's dialect.
Stdio plan_stdio(const CommandLine& command, const Caller& caller, const Options& options,
                 uint32_t size);

} // namespace jobshell
