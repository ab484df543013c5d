#pragma once

// The readers and actions that several tables of options share.

#include "shell/cli/option_table.hpp"

#include <initializer_list>

namespace jobshell::option_values {

// NAME[=VALUE], and NAME VALUE or NAME=VALUE.
Assignment variable(const FlagValue& use);
Assignment name_and_value(OptionUse& use);

// The value as a template: each %LETTER becomes what `meanings` gives for the letter.
std::string pattern(const OptionUse& use,
                    std::initializer_list<std::pair<char, std::string_view>> meanings);

void tasks(OptionUse& use);
void nodes(OptionUse& use);
void tasks_per_node(OptionUse& use);
void host_list(OptionUse& use);
void host_file(OptionUse& use);
void input(OptionUse& use);
void error_file(OptionUse& use);

// Slurm and PALS spell these alike.
void cpu_binding(OptionUse& use);
void memory_binding(OptionUse& use);

} // namespace jobshell::option_values
