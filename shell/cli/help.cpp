#include "shell/cli/help.hpp"

#include "lua-free-config/options.hpp"
#include "personalities/mpis/personality.hpp"
#include "shell/cli/option_table.hpp"
#include "shell/installation.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jobshell {
namespace {

constexpr size_t text_column = 28;
constexpr size_t line_width = 80;

// In the order of Option::Group.
constexpr std::string_view group_titles[] = {
    "For each app",     "Environment", "Hosts",       "Placement",
    "Input and output", "The job",     "Information",
};

// In the order of Dialect.
constexpr std::string_view table_titles[] = {"", "Open MPI's and Spectrum MPI's options",
                                             "MPICH's and Intel MPI's options", "jsrun's options"};
constexpr std::string_view summaries[] = {
    "Runs programs built with any MPI, or none, as one parallel job.",
    "This is jobshell, reading its command line as Open MPI 4.1's mpirun does.",
    "This is jobshell, reading its command line as MPICH's Hydra does.",
    "This is jobshell, reading its command line as IBM's jsrun does."};

HelpSection::Entry entry_for(const ShownOption& option) {
    HelpSection::Entry entry{join(option.names(), ", "), std::string(option.help)};
    entry.usage.append(option.takes_word() ? " " : "").append(option.placeholder);
    if (option.value == Option::Value::choice)
        entry.text += " (" + join(split(option.choices, ' '), ", ") + ")";
    return entry;
}

// The options that do nothing or are refused are only listed.
HelpSection section_for(Dialect table, const std::vector<ShownOption>& options) {
    HelpSection section{table_titles[static_cast<size_t>(table)], {}};
    HelpSection::Entry inert{"accepted, to no effect:", ""};
    HelpSection::Entry refused{"refused:", ""};
    for (const ShownOption& option : options) {
        if (option.table != table)
            continue;
        if (option.group < Option::Group::inert) {
            section.entries.push_back(entry_for(option));
            continue;
        }
        std::string& list = (option.group == Option::Group::inert ? inert : refused).text;
        list.append(list.empty() ? "" : " ").append(join(option.names(), " "));
    }
    for (const HelpSection::Entry& list : {inert, refused})
        if (!list.text.empty())
            section.entries.push_back(list);
    return section;
}

HelpSection::Entry entry_for(const OptionKey& key) {
    HelpSection::Entry entry{std::string(key.name), std::string(key.help)};
    if (!key.values.empty())
        entry.usage.append("=").append(key.values);
    if (!key.default_value.empty())
        entry.text += fmt::format(" (default {})", key.default_value);
    return entry;
}

std::string wrapped(const HelpSection::Entry& entry) {
    const std::string margin(text_column - 1, ' ');
    std::vector<std::string> lines{fmt::format("  {:{}}", entry.usage, margin.size() - 2)};
    if (entry.usage.size() + 2 >= margin.size())
        lines.push_back(margin);
    for (const std::string& word : split(entry.text, ' ')) {
        if (lines.back().size() + 1 + word.size() > line_width)
            lines.push_back(margin);
        lines.back() += " " + word;
    }
    return join(lines, "\n") + "\n";
}

} // namespace

std::vector<OptionKey> shown_option_keys() {
    static const std::string mpis = "auto|" + join(built_in_personality_names(), "|");
    std::vector<OptionKey> keys = option_keys();
    std::ranges::find(keys, "mpi", &OptionKey::name)->values = mpis;
    return keys;
}

HelpSection launcher_section(Dialect dialect) {
    return section_for(dialect, option_table(dialect));
}

std::vector<HelpSection> help_sections(Dialect dialect) {
    const std::vector<ShownOption> options = option_table(dialect);
    std::vector<HelpSection> sections;
    for (const std::string_view title : group_titles)
        sections.push_back({title, {}});
    for (const ShownOption& option : options)
        if (option.table == Dialect::jobshell)
            sections.at(static_cast<size_t>(option.group)).entries.push_back(entry_for(option));
    sections.push_back({"Shell options, for -o or --setopt", {}});
    for (const OptionKey& key : shown_option_keys())
        sections.back().entries.push_back(entry_for(key));
    for (const Dialect table : {Dialect::mpirun, Dialect::hydra, Dialect::jsrun})
        sections.insert(table == dialect ? sections.begin() : sections.end(),
                        section_for(table, options));
    std::erase_if(sections, [](const HelpSection& section) { return section.entries.empty(); });
    return sections;
}

std::string version_text(Dialect dialect) {
    const std::string own = "jobshell " + installation::version();
    switch (dialect) {
    case Dialect::mpirun:
        return fmt::format("mpirun (Open MPI) 4.1.4 command line, served by {}\n", own);
    case Dialect::hydra:
        return fmt::format("HYDRA build details:\n    MPICH's command line, served by {}\n", own);
    case Dialect::jsrun:
        return fmt::format("jsrun (Job Step Manager) command line, served by {}\n", own);
    default:
        return own + "\n";
    }
}

std::string help_text(Dialect dialect) {
    std::string text = fmt::format(
        "Usage: {} [OPTIONS] [--] PROGRAM [ARGS]{}\n{}\n"
        "Long options take one dash or two, and a value after '=' or a space.\n",
        dialect_name(dialect), dialect == Dialect::jsrun ? "" : " [: [OPTIONS] PROGRAM [ARGS]]...",
        summaries[static_cast<size_t>(dialect)]);
    for (const HelpSection& section : help_sections(dialect)) {
        text += fmt::format("\n{}:\n", section.title);
        for (const HelpSection::Entry& entry : section.entries)
            text += wrapped(entry);
    }
    return text +
           "\nExit status: that of the first rank to fail; 124 for the time limit, 125 for\n"
           "jobshell's own error, 126 if the program cannot be run, 127 if it is not found.\n"
           "See jobshell(1) for more.\n";
}

} // namespace jobshell
