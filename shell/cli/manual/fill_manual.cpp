// fill_manual TEMPLATE OUTPUT: replaces a template's @MARKERS@ with text made from the option
// table.

#include "lua-free-config/options.hpp"
#include "shell/cli/help.hpp"
#include "shell/cli/option_table.hpp"
#include "support/fd.hpp"
#include "support/installation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <iostream>

namespace {

using namespace jobshell;

std::string roff(const std::string& text) {
    return replaced(replaced(text, "\\", "\\e"), "-", "\\-");
}

std::string man_options() {
    std::vector<std::string> lines;
    std::vector<HelpSection> sections = help_sections();
    for (const Dialect dialect : other_launchers) {
        const HelpSection whole = launcher_section(dialect);
        *std::ranges::find(sections, whole.title, &HelpSection::title) = whole;
    }
    for (const HelpSection& section : sections) {
        lines.push_back(".SS " + roff(std::string(section.title)));
        for (const HelpSection::HelpEntry& entry : section.entries)
            lines.push_back(
                fmt::format(".TP\n\\fB{}\\fR\n\\&{}", roff(entry.usage), roff(entry.text)));
    }
    return join(lines, "\n");
}

std::string_view kind_of(const Option& option) {
    switch (option.value) {
    case Option::Value::none:
        return "none";
    case Option::Value::text:
    case Option::Value::text_or_empty:
        return "text";
    case Option::Value::choice:
        return "choice";
    case Option::Value::attached_choice:
        return "attached";
    case Option::Value::file:
        return "file";
    case Option::Value::directory:
        return "directory";
    case Option::Value::host:
        return "host";
    case Option::Value::variable:
        return "variable";
    case Option::Value::name_and_value:
        return "pair";
    case Option::Value::setting:
        return "setting";
    }
    return "";
}

std::string kind_of(const OptionKey& key) {
    using Type = OptionKey::Type;
    if (key.type == Type::choice || key.type == Type::flag)
        return "choice " + replaced(std::string(key.values), "|", " ");
    if (key.type == Type::directory || key.type == Type::directories)
        return "directory";
    return key.type == Type::file ? "file" : "text";
}

// The arms of a `case`, which both shells read, that give an option's or a key's kind of value.
std::string kind_arms(Dialect dialect) {
    std::vector<std::string> arms;
    for (const ShownOption& option : option_table(dialect)) {
        std::vector<std::string> patterns;
        for (const std::string& name : option.names())
            patterns.push_back(fmt::format("-{0}|--{0}", name.substr(name.find_first_not_of('-'))));
        arms.push_back(fmt::format("{}) kind=({} {}) ;;", join(patterns, "|"), kind_of(option),
                                   option.choices));
    }
    for (const OptionKey& key : shown_option_keys())
        arms.push_back(fmt::format("{}) kind=({}) ;;", key.name, kind_of(key)));
    return "case $1 in\n        " + join(arms, "\n        ") + "\n        esac";
}

// zsh's _describe takes NAME:DESCRIPTION, and bash keeps what is before the colon.
std::string described(std::string_view name, std::string_view help) {
    return fmt::format("'{}:{}'", name, replaced(std::string(help), "'", "'\\''"));
}

std::string described_options(Dialect dialect) {
    std::vector<std::string> entries;
    for (const ShownOption& option : option_table(dialect))
        for (const std::string& name : option.names())
            if (option.group < Option::Group::inert)
                entries.push_back(described(name, option.help));
    return "flags=(\n        " + join(entries, "\n        ") + ")";
}

// The arms of a `case` over the name that jobshell is called by.
std::string by_name(std::string (*commands)(Dialect)) {
    std::string arms;
    for (const Dialect dialect : other_launchers)
        arms += fmt::format("{}) {} ;;\n    ", dialect_name(dialect), commands(dialect));
    return arms + fmt::format("*) {} ;;", commands(Dialect::jobshell));
}

std::string described_keys() {
    std::vector<std::string> entries;
    for (const OptionKey& key : shown_option_keys())
        entries.push_back(described(key.name, key.help));
    return join(entries, "\n        ");
}

void fill(const std::string& template_file, const std::string& output_file) {
    std::string text = read_file(template_file, SIZE_MAX);
    text = replaced(text, "@VERSION@", installation::version());
    text = replaced(text, "@MAN_OPTIONS@", man_options());
    text = replaced(text, "@KIND_ARMS@", by_name(kind_arms));
    text = replaced(text, "@OPTIONS@", by_name(described_options));
    text = replaced(text, "@KEYS@", described_keys());
    std::ofstream output;
    output.exceptions(std::ios::failbit | std::ios::badbit);
    output.open(output_file);
    output << text << std::flush;
}

} // namespace

int main(int argc, char** argv) {
    try {
        const std::vector<std::string> arguments(argv, argv + argc);
        fill(arguments.at(1), arguments.at(2));
        return 0;
    } catch (const std::exception& error) {
        std::cerr << "fill_manual: " << error.what() << "\n";
        return 1;
    }
}
