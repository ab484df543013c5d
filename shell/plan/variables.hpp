#pragma once

#include "personalities/edits.hpp"
#include "shell/cli/command_line.hpp"

namespace jobshell {

// What --env-remove, -x and -ax mean for one app, in the order in which they apply.
std::vector<Edit> user_edits(const CommandLine& command, size_t app, const Environment& callers);

} // namespace jobshell
