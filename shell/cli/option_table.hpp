#pragma once

// The one table behind the parser, --help, the man page and both completions.

#include "shell/cli/command_line.hpp"

#include <span>

namespace jobshell {

// One use of an option, as the parser hands it to the table.
struct OptionUse {
    CommandLine& command;
    AppRequest& app;
    std::string flag; // as typed
    std::string value;
    std::span<const std::string>& following_words;

    // For the options that take a second value.
    std::string take_word();
};

struct Option {
    enum class Group : uint8_t { app, environment, hosts, placement, stdio, job, about };

    // What the value is, for completion. Only `none` and `attached_choice` take no separate word.
    enum class Value : uint8_t {
        none,
        text,
        choice,
        attached_choice, // optional, after '='
        file,
        directory,
        host,
        variable,
        name_and_value, // two words, or one with '='
        setting,
    };

    Group group;
    std::string_view spellings; // space-separated, the usual one first
    Value value;
    std::string_view placeholder;
    std::string_view help;
    void (*apply)(OptionUse&);
    std::string_view choices = {}; // space-separated

    std::vector<std::string> names() const { return split(spellings, ' '); }
    bool takes_word() const { return value != Value::none && value != Value::attached_choice; }
};

std::span<const Option> option_table();

} // namespace jobshell
