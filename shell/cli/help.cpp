#include "shell/cli/help.hpp"

#include "lua-free-config/options.hpp"
#include "personalities/mpis/personality.hpp"
#include "shell/cli/option_table.hpp"
#include "support/installation.hpp"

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

struct DialectHelp {
    std::string_view title; // of its table
    std::string_view summary;
    std::string_view everyday; // the options that a plain --help shows, by a spelling of each
};

// In the order of Dialect.
constexpr DialectHelp dialect_help[] = {
    {"", "Runs programs built with any MPI, or none, as one parallel job.",
     "-n -H -f --nodes --ppn -c -g --bind-to --oversubscribe -x --wdir -l --output --timeout "
     "--keep-going --report --summary --pool --ps --stacks -o --dry-run -v"},
    {"Open MPI's and Spectrum MPI's options",
     "This is jobshell, reading its command line as mpirun (Open MPI) 4.1.4 does.",
     "-n -H -f -N --map-by --rank-by --bind-to --oversubscribe --report-bindings -x --mca --wdir "
     "--tag-output --output-filename --timeout --dry-run -v"},
    {"MPICH's and Intel MPI's options",
     "This is jobshell, reading its command line as MPICH's Hydra does.",
     "-n -H -f --ppn --bind-to --map-by --launcher -genv -env -genvlist --wdir -configfile -l "
     "-outfile-pattern --timeout --dry-run -v"},
    {"jsrun's options",
     "This is jobshell, reading its command line as IBM's jsrun does (jsrun --usage).",
     "-n -r -a -p -c -g -b -d -l --erf_input -E -D --smpiargs -h -o -k -e --dry-run -v"},
    {"srun's options",
     "This is jobshell, reading its command line as Slurm's srun does. It leaves to\n"
     "the real srun what only that can do, and -v says why.",
     "-n -N --ntasks-per-node -w -x -m -c --cpu-bind --gpus-per-task --gpu-bind --gres -D --export "
     "--multi-prog -l -o -e -K -t --dry-run -v"}};

const DialectHelp& help_of(Dialect dialect) {
    return dialect_help[static_cast<size_t>(dialect)];
}

HelpSection::HelpEntry entry_for(const ShownOption& option) {
    HelpSection::HelpEntry entry{join(option.names(), ", "), std::string(option.help)};
    entry.usage.append(option.takes_word() ? " " : "").append(option.placeholder);
    if (option.value == Option::Value::choice && !option.choices.empty())
        entry.text += " (" + join(split(option.choices, ' '), ", ") + ")";
    return entry;
}

// The options that do nothing or are refused are only listed.
HelpSection section_for(Dialect table, const std::vector<ShownOption>& options) {
    HelpSection section{help_of(table).title, {}};
    HelpSection::HelpEntry inert{"accepted, to no effect:", ""};
    HelpSection::HelpEntry refused{"refused:", ""};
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
    for (const HelpSection::HelpEntry& list : {inert, refused})
        if (!list.text.empty())
            section.entries.push_back(list);
    return section;
}

HelpSection::HelpEntry entry_for(const OptionKey& key) {
    HelpSection::HelpEntry entry{std::string(key.name), std::string(key.help)};
    if (!key.values.empty())
        entry.usage.append("=").append(key.values);
    if (!key.default_value.empty())
        entry.text += fmt::format(" (default {})", key.default_value);
    return entry;
}

std::string wrapped(const HelpSection::HelpEntry& entry) {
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

// Each with its first two spellings.
HelpSection everyday_section(Dialect dialect) {
    const std::vector<ShownOption> options = option_table(dialect);
    HelpSection section{"Everyday options", {}};
    for (const std::string& name : split(help_of(dialect).everyday, ' ')) {
        for (ShownOption option : options) {
            if (std::ranges::count(option.names(), name) == 0)
                continue;
            option.own_names.resize(std::min<size_t>(option.own_names.size(), 2));
            option.choices = {};
            section.entries.push_back(entry_for(option));
        }
    }
    return section;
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
    for (const Dialect table : other_launchers)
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

std::string help_text(Dialect dialect, bool with_all) {
    const bool has_apps = dialect != Dialect::srun && !rules_of(dialect).has_one_app;
    std::string text =
        fmt::format("Usage: {} [OPTIONS] [--] PROGRAM [ARGS]{}\n{}\n", dialect_name(dialect),
                    !has_apps                   ? ""
                    : dialect == Dialect::hydra ? " [: ...]"
                                                : " [: [OPTIONS] PROGRAM [ARGS]]...",
                    help_of(dialect).summary);
    for (const HelpSection& section :
         with_all ? help_sections(dialect) : std::vector{everyday_section(dialect)}) {
        text += fmt::format("\n{}:\n", section.title);
        for (const HelpSection::HelpEntry& entry : section.entries)
            text += wrapped(entry);
    }
    if (!with_all)
        return text + "\n--help=all lists every option, and jobshell(1) says more.\n";
    return text +
           "\nLong options take one dash or two, and a value after '=' or a space.\n"
           "Exit status: that of the first rank to fail; 124 for the time limit, 125 for\n"
           "jobshell's own error, 126 if the program cannot be run, 127 if it is not found.\n"
           "See jobshell(1) for more.\n";
}

} // namespace jobshell
