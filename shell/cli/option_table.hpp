#pragma once

// The tables behind the parser, --help, the man page and both completions.

#include "shell/cli/command_line.hpp"

#include <span>

namespace jobshell {

// One use of an option, as the parser hands it to the table.
struct OptionUse : PolicyUse {
    CommandLine& command;
    AppRequest& app;
    std::span<const std::string>& following_words;

    // For the options that take a second value.
    std::string take_word();

    // Reads more options, in a dialect's spelling, as if they stood here.
    void read(const std::vector<std::string>& options, Dialect dialect = Dialect::jobshell);
};

struct Option {
    enum class Group : uint8_t {
        app,
        environment,
        hosts,
        placement,
        stdio,
        job,
        about,
        inert,   // accepted and ignored: it tunes the other launcher's internals
        refused, // its help says why
    };

    // What the value is, for completion. Only `none` and `attached_choice` take no separate word.
    enum class Value : uint8_t {
        none,
        text,
        text_or_empty,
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
    // Space-separated, the usual spelling first. A '!' marks a spelling on which the launchers
    // disagree, and which is valid only under the name of its table's launcher.
    std::string_view spellings;
    Value value;
    std::string_view placeholder;
    std::string_view help;
    void (*apply)(OptionUse&) = nullptr;
    std::string_view choices = {}; // space-separated

    std::vector<std::string> names() const {
        return split(replaced(std::string(spellings), "!", ""), ' ');
    }
    bool takes_word() const { return value != Value::none && value != Value::attached_choice; }
};

std::span<const Option> own_options();
std::span<const Option> open_mpi_options();
std::span<const Option> hydra_options();
std::span<const Option> jsrun_options();
std::span<const Option> srun_options();

// Whether Open MPI 5 would read this value of --output as directives, such as "tag".
bool is_output_directive(const std::string& value);

struct FoundOption {
    const Option* option = nullptr; // null if there is none
    Dialect table = Dialect::jobshell;
};

// A flag may have one dash or two.
FoundOption find_option(std::string_view flag, Dialect dialect);

// An option with the spellings that lead to it under one name.
struct ShownOption : Option {
    Dialect table;
    std::vector<std::string> own_names;

    const std::vector<std::string>& names() const { return own_names; }
};

std::vector<ShownOption> option_table(Dialect dialect = Dialect::jobshell);

} // namespace jobshell
