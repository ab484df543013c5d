#pragma once

// Readers for the values of options. Each throws an Error that names the flag as it was typed.

#include "shell/cli/option_table.hpp"

#include <initializer_list>

namespace jobshell::option_values {

[[noreturn]] void refuse(const OptionUse& use, std::string_view expected);
[[noreturn]] void refuse_choice(const OptionUse& use, std::string_view choices);
[[noreturn]] void refuse_contradiction(const OptionUse& use);

std::optional<uint32_t> positive(std::string_view text);
uint32_t count(const OptionUse& use);
Duration duration(const OptionUse& use);
std::string one_of(const OptionUse& use, std::string_view choices);
std::vector<uint32_t> indexes(const OptionUse& use, std::string_view list);

// "1", "true", "yes", "on" and their opposites, in any case.
std::optional<bool> truth(std::string_view text);

// NAME[=VALUE], and NAME VALUE or NAME=VALUE.
Assignment variable(const OptionUse& use);
Assignment name_and_value(OptionUse& use);

// The value as a template: each %LETTER becomes what `meanings` gives for the letter.
std::string pattern(const OptionUse& use,
                    std::initializer_list<std::pair<char, std::string_view>> meanings);

// Splits at the blanks that are outside quotes.
std::vector<std::string> quoted_words(std::string_view text);

// For what holds for the whole job, and so must not be given two values.
template <class Value>
void settle(const OptionUse& use, std::optional<Value>& setting, const Value& value) {
    if (setting.value_or(value) != value)
        refuse_contradiction(use);
    setting = value;
}

void tasks(OptionUse& use);
void nodes(OptionUse& use);
void tasks_per_node(OptionUse& use);
void host_list(OptionUse& use);
void host_file(OptionUse& use);
void input(OptionUse& use);

} // namespace jobshell::option_values
