#pragma once

// The hosts that each kind of run is planned on.

#include "shell/plan/caller.hpp"
#include "shell/plan/resources.hpp"

namespace jobshell {

Resources callers_resources(CommandLine command, const Caller& caller);
Resources joined_resources(const std::vector<std::string>& names);

// Each host is limited to its slots.
Resources pool_resources(const CommandLine& command, const Caller& caller);

// Those of `free` that -H and -f name, or else all.
Resources chosen_among(const Resources& free, const CommandLine& command, const Caller& caller);

} // namespace jobshell
