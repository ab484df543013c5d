#pragma once

// What the schedulers' files share for making and running commands.

#include "support/environment.hpp"

namespace jobshell {

using Argv = std::vector<std::string>;

Argv concatenated(Argv first, const Argv& second);

// Each word in a form that a shell reads back as it is. Plain words stay unquoted.
Argv shell_quoted(Argv words);

// The absolute path of a command, if it is on the PATH or in the working directory.
std::optional<std::string> program_if_present(const std::string& name,
                                              const Environment& environment);

// The name if it is on the PATH, and else its path if it is in the scheduler's own directory.
std::optional<std::string> scheduler_command(const std::string& name, const std::string& directory,
                                             const Environment& environment);

// Runs a scheduler's query and returns what it printed. Throws if it fails.
std::string output_of(const Argv& argv, const Environment& environment);

} // namespace jobshell
