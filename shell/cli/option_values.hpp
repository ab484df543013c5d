#pragma once

// Readers for the values of options. Each throws an Error that names the flag as it was typed.

#include "shell/cli/option_table.hpp"

namespace jobshell::option_values {

uint32_t count(const OptionUse& use);
Duration duration(const OptionUse& use);
std::string one_of(const OptionUse& use, std::string_view choices);

// NAME[=VALUE], and NAME VALUE or NAME=VALUE.
Assignment variable(const OptionUse& use);
Assignment name_and_value(OptionUse& use);

constexpr std::string_view map_choices = "slot node core socket numa hwthread ppr:N:node";
constexpr std::string_view bind_choices = "none hwthread core socket numa";

// These hold for the whole job, so each refuses to replace a value that differs.
void nodes(OptionUse& use);
void tasks_per_node(OptionUse& use);
void map_by(OptionUse& use);
void bind_to(OptionUse& use);

void input(OptionUse& use);

} // namespace jobshell::option_values
