#pragma once

#include "lua-free-config/config.hpp"
#include "shell/cli/command_line.hpp"
#include "shell/plan/plan.hpp"

namespace jobshell {

// The config files, with the command line's -o on top.
Config read_config(const CommandLine& command, const Environment& environment);

// Decides everything about a job and starts nothing. Under --join, `joined_hosts` are the distinct
// hosts of the jobshells that take part, this one first. Throws for a job that cannot run.
Plan make_plan(const CommandLine& command, const Environment& environment,
               const std::vector<std::string>& joined_hosts = {});

} // namespace jobshell
