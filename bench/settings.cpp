#include "bench/settings.hpp"

#include "support/error.hpp"
#include "support/host_ranges.hpp"
#include "support/layout.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <thread>

namespace jobshell::bench {
namespace {

constexpr uint32_t most_value_bytes = 16 << 20;
constexpr uint32_t most_turns = 1000;
constexpr uint32_t most_jobs = 1'000'000;
constexpr size_t output_bytes = 16'000'000;

using Text = const std::string&;

uint32_t number(Text text, uint32_t most) {
    const auto value = parse_unsigned(text);
    if (!value || *value == 0 || *value > most)
        throw Error(fmt::format("'{}' is not a number from 1 to {}", printable(text), most));
    return *value;
}

std::vector<uint32_t> numbers(Text list, uint32_t most) {
    std::vector<uint32_t> values;
    for (Text text : split(list, ','))
        values.push_back(number(text, most));
    return values;
}

Duration duration(Text text) {
    if (const auto value = parse_duration(text))
        return *value;
    throw Error(fmt::format("'{}' is not a time such as 250ms or 30s", printable(text)));
}

size_t index_of(Text word, const std::vector<std::string>& known, const char* kind) {
    const auto found = std::find(known.begin(), known.end(), word);
    if (found == known.end())
        throw Error(fmt::format("unknown {} '{}'; did you mean '{}'?", kind, printable(word),
                                nearest(word, known)));
    return found - known.begin();
}

void add_works(Settings& settings, Text list) {
    for (Text name : split(list, ','))
        settings.works.push_back(static_cast<Work>(index_of(name, work_names(), "work")));
}

void add_hosts(Settings& settings, Text list) {
    settings.host_lists.push_back(list == "local" ? std::vector<std::string>{}
                                                  : expand_ranges(list));
}

struct Option {
    const char* name;
    std::string_view argument;
    const char* help;
    void (*apply)(Settings&, Text);
};

constexpr Option options[] = {
    {"--works", "LIST",
     "of init,fence,modex,true,hello,output,spawn,mpi-spawn,sweep,\n                      "
     "allreduce,latency,bandwidth (all)",
     add_works},
    {"--ranks", "LIST", "rank counts (a few that suit each work)",
     [](Settings& s, Text list) { s.ranks = numbers(list, max_job_ranks); }},
    {"--bytes", "LIST", "sizes of a modex value (256)",
     [](Settings& s, Text list) { s.value_bytes = numbers(list, most_value_bytes); }},
    {"--jobs", "N", "jobs in a sweep (200)",
     [](Settings& s, Text count) { s.sweep_jobs = number(count, most_jobs); }},
    {"--hosts", "LIST", "spread the ranks over 'a,b' or 'n[1-4]', or 'local'; may be repeated",
     add_hosts},
    {"--launcher", "PATH", "one more mpirun, mpiexec or srun, or NAME=COMMAND; may be repeated",
     [](Settings& s, Text launcher) { s.launchers.push_back(launcher); }},
    {"--only", "LIST", "launchers to run, by name or pattern: 'jobshell*,openmpi-5*'",
     [](Settings& s, Text list) { s.only = split(list, ','); }},
    {"--list", "", "show the launchers and measure nothing",
     [](Settings& s, Text) { s.list = true; }},
    {"-o", "KEY=VALUE", "pass this option to jobshell; may be repeated",
     [](Settings& s, Text option) { s.jobshell_options.push_back(option); }},
    {"--turns", "N", "turns that each launcher gets in each case (3)",
     [](Settings& s, Text count) { s.turns = number(count, most_turns); }},
    {"--budget", "TIME", "time spent measuring in one turn (60ms)",
     [](Settings& s, Text time) { s.budget = duration(time); }},
    {"--time-limit", "TIME", "how far past that a launch counts as hung (10s)",
     [](Settings& s, Text time) { s.time_limit = duration(time); }},
    {"--json", "FILE", "write the results as JSON",
     [](Settings& s, Text file) { s.json_file = file; }},
    {"--svg", "FILE", "plot them", [](Settings& s, Text file) { s.svg_file = file; }},
    {"--quiet", "", "show no progress", [](Settings& s, Text) { s.quiet = true; }},
    {"--help", "", "show this text", [](Settings& s, Text) { s.help = true; }},
    {"--version", "", "show the version", [](Settings& s, Text) { s.version = true; }},
};

const Option& find_option(Text name) {
    std::vector<std::string> names;
    for (const Option& option : options)
        names.emplace_back(option.name);
    return options[index_of(name == "-h" ? "--help" : name, names, "option")];
}

std::vector<uint32_t> usual_ranks(Work work, uint32_t hosts) {
    if (work == Work::spawn || work == Work::mpi_spawn || work == Work::sweep)
        return {std::max(4U, hosts)};
    if (work == Work::allreduce)
        return {4 * std::thread::hardware_concurrency() * std::max(hosts, 1U)};
    if (work == Work::latency || work == Work::bandwidth)
        return {std::max(2U, hosts)};
    const bool whole_job = work == Work::hello || work == Work::output;
    if (hosts > 0)
        return whole_job ? std::vector{4 * hosts} : std::vector{hosts, 4 * hosts};
    if (whole_job)
        return work == Work::hello ? std::vector{2U, 16U} : std::vector{4U};
    if (work == Work::launch)
        return {1, 64};
    return {2, 16, 64};
}

void add_cases(std::vector<Case>& cases, Case what, const std::vector<uint32_t>& value_bytes) {
    if (what.hosts.size() > what.ranks)
        what.hosts.resize(what.ranks);
    if (what.work == Work::output)
        what.bytes = std::max<size_t>(output_bytes / what.ranks / 100, 1) * 100; // whole lines
    if (what.work != Work::modex)
        return cases.push_back(what);
    for (const uint32_t bytes : value_bytes) {
        what.bytes = bytes;
        cases.push_back(what);
    }
}

} // namespace

bool Settings::selects(const std::string& launcher) const {
    return only.empty() || std::any_of(only.begin(), only.end(), [&](Text pattern) {
               return fnmatch(pattern.c_str(), launcher.c_str(), 0) == 0;
           });
}

std::vector<Case> Settings::cases() const {
    std::vector<Case> all;
    for (const auto& hosts : host_lists)
        for (const Work work : works)
            for (const uint32_t count : ranks.empty() ? usual_ranks(work, hosts.size()) : ranks)
                add_cases(all,
                          {.work = work,
                           .ranks = count,
                           .hosts = hosts,
                           .jobs = work == Work::sweep ? sweep_jobs : 0},
                          value_bytes);
    return all;
}

Settings parse_settings(const std::vector<std::string>& arguments) {
    Settings settings;
    for (auto word = arguments.begin(); word != arguments.end(); ++word) {
        const size_t equals = word->find('=');
        const Option& option = find_option(word->substr(0, equals));
        std::string value;
        if (equals != std::string::npos)
            value = word->substr(equals + 1);
        else if (!option.argument.empty() && word + 1 != arguments.end())
            value = *++word;
        if (value.empty() != option.argument.empty())
            throw Error(fmt::format("{} takes {}", option.name,
                                    value.empty() ? option.argument : "no value"));
        try {
            option.apply(settings, value);
        } catch (const Error& error) {
            throw Error(fmt::format("{}: {}", option.name, error.what()));
        }
    }
    if (settings.works.empty())
        add_works(settings, join(work_names(), ","));
    if (settings.host_lists.empty())
        add_hosts(settings, "local");
    return settings;
}

std::string help_text() {
    std::string text =
        "Usage: jobshell-bench [OPTIONS]\n\n"
        "Times jobshell beside every launcher on PATH or in $JOBSHELL_PEERS/*/bin.\n\n";
    for (const Option& option : options)
        text += fmt::format("  {:<20}{}\n", fmt::format("{} {}", option.name, option.argument),
                            option.help);
    return text +
           "\nIn a COMMAND, {{ranks}} and {{hosts}} are filled in and the program is added:\n"
           "  --launcher 'jsrun=jsrun --np {{ranks}}'\n";
}

} // namespace jobshell::bench
