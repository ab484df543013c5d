#include "lua-free-config/options.hpp"

#include "support/error.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace jobshell {
namespace {

using Type = OptionKey::Type;

[[noreturn]] void refuse(const OptionKey& key, const std::string& value, std::string_view wanted) {
    throw Error(fmt::format("option {} takes {}, not '{}'", key.name, wanted, printable(value)));
}

void parse(std::string& field, const OptionKey& key, const std::string& value) {
    field = key.type == Type::choice ? lower_case(value) : value;
}

void parse(bool& field, const OptionKey& key, const std::string& value) {
    const auto is = [&](const char* word) { return same_ignoring_case(value, word); };
    field = std::ranges::any_of(std::array{"on", "true", "yes", "1"}, is);
    if (!field && std::ranges::none_of(std::array{"off", "false", "no", "0"}, is))
        refuse(key, value, "on or off");
}

void parse(uint32_t& field, const OptionKey& key, const std::string& value) {
    constexpr uint64_t most = 65536;
    const uint64_t number = parse_unsigned(value).value_or(0);
    if (number < 1 || number > most)
        refuse(key, value, fmt::format("a whole number from 1 to {}", most));
    field = static_cast<uint32_t>(number);
}

void parse(Duration& field, const OptionKey& key, const std::string& value) {
    const std::optional<Duration> duration = parse_duration(value);
    if (!duration)
        refuse(key, value, "a time above zero, such as 90, 90s, 5m or 1.5h");
    field = *duration;
}

void parse(std::optional<Duration>& field, const OptionKey& key, const std::string& value) {
    const std::optional<Duration> duration = parse_duration(value);
    if (!duration && !same_ignoring_case(value, "none"))
        refuse(key, value, "none or a time above zero, such as 90, 90s, 5m or 1.5h");
    field = duration;
}

void parse(PortRange& field, const OptionKey& key, const std::string& value) {
    field = {};
    if (same_ignoring_case(value, "any"))
        return;
    const size_t dash = value.find('-');
    const uint64_t low = parse_unsigned(value.substr(0, dash)).value_or(0);
    const uint64_t high = parse_unsigned(value.substr(dash + 1)).value_or(0);
    if (low == 0 || high < low || high > UINT16_MAX)
        refuse(key, value, "any, or ports from 1 to 65535 such as 50000-50100");
    field = {static_cast<uint16_t>(low), static_cast<uint16_t>(high)};
}

// A choice lists its values in the order of its enumerators.
template <class Choice>
requires std::is_enum_v<Choice>
void parse(Choice& field, const OptionKey& key, const std::string& value) {
    const std::vector<std::string> words = split(key.values, '|');
    const auto word = std::ranges::find_if(
        words, [&](const std::string& candidate) { return same_ignoring_case(value, candidate); });
    if (word == words.end())
        throw Error(fmt::format("option {} takes {}, not '{}'{}", key.name, key.values,
                                printable(value), suggestion(value, words, "'")));
    field = static_cast<Choice>(word - words.begin());
}

struct Row {
    OptionKey key;
    void (*set)(Options&, const OptionKey&, const std::string&);
};

template <auto Field>
void set(Options& options, const OptionKey& key, const std::string& value) {
    parse(options.*Field, key, value);
}

constexpr auto table = std::to_array<Row>({
    {{"mpi", Type::choice, "NAME", "auto", "the MPI personality; a site may add its own"},
     set<&Options::mpi>},
    {{"pmix", Type::choice, "auto|native|openpmix|off", "auto", "the PMIx front end"},
     set<&Options::pmix>},
    {{"pmi", Type::choice, "auto|on|off", "auto", "whether PMI-1 is offered"}, set<&Options::pmi>},
    {{"pmix.trace", Type::file, "FILE", "", "write a report of what the tasks asked of PMIx"},
     set<&Options::pmix_trace>},
    {{"tune", Type::choice, "auto|off", "auto",
      "derive MPI and OpenMP settings from the nodes' hardware"},
     set<&Options::tune>},
    {{"fence-warn", Type::duration, "TIME|none", "30s",
      "name the missing ranks when the others have waited this long, as in MPI_Init"},
     set<&Options::fence_warn>},
    {{"fence-timeout", Type::duration, "TIME|none", "none",
      "end the job when ranks have waited this long for others, as in MPI_Init"},
     set<&Options::fence_timeout>},
    {{"kill-timeout", Type::duration, "TIME", "5s",
      "how long tasks have to end before SIGKILL; after a signal, longer unless this is set"},
     [](Options& options, const OptionKey& key, const std::string& value) {
         parse(options.kill_timeout, key, value);
         options.kill_timeout_is_set = true;
     }},
    {{"pty", Type::choice, "auto|on|off", "auto",
      "a terminal as each task's stdout; auto is on at a terminal, and as mpirun"},
     set<&Options::pty>},
    {{"stacks", Type::choice, "auto|off", "auto",
      "show where the ranks are at a time limit, and where one crashed"},
     set<&Options::stacks>},
    {{"ports", Type::text, "any|LOW-HIGH", "any",
      "the TCP and UDP ports on which jobshell listens"},
     set<&Options::ports>},
    {{"iface", Type::text, "NAME", "", "the network interface that links the nodes"},
     set<&Options::iface>},
    {{"connect-timeout", Type::duration, "TIME", "60s", "how long other nodes have to join"},
     set<&Options::connect_timeout>},
    {{"link-timeout", Type::duration, "TIME|none", "30s",
      "end the job when a link has been silent this long"},
     set<&Options::link_timeout>},
    {{"tree-fanout", Type::number, "N", "32", "the most children that a node has in the tree"},
     [](Options& options, const OptionKey& key, const std::string& value) {
         parse(options.tree_fanout, key, value);
         options.tree_fanout_is_set = true;
     }},
    {{"spectrum.root", Type::directory, "DIR", "", "where Spectrum MPI is installed"},
     set<&Options::spectrum_root>},
    {{"spectrum.transport", Type::choice, "auto|pami|ucx|yalla|tcp", "auto",
      "Spectrum MPI's transport"},
     set<&Options::spectrum_transport>},
    {{"spectrum.pami-dir", Type::text, "NAME", "pami_port", "PAMI's directory under ROOT/lib"},
     set<&Options::spectrum_pami_dir>},
    {{"spectrum.gpu", Type::flag, "on|off", "off",
      "let PAMI take GPU buffers, as mpirun -gpu does"},
     set<&Options::spectrum_gpu>},
    {{"spectrum.gpu-hook", Type::flag, "on|off", "on", "preload PAMI's CUDA hook, if it exists"},
     set<&Options::spectrum_gpu_hook>},
    {{"mpitrampoline.lib", Type::file, "FILE", "", "the MPIwrapper library"},
     set<&Options::mpitrampoline_lib>},
    {{"mpitrampoline.path", Type::directories, "DIR:DIR...", "",
      "where the wrapper's dependencies are"},
     set<&Options::mpitrampoline_path>},
});

const Row& row_of(std::string_view name) {
    std::vector<std::string> names;
    for (const Row& row : table) {
        if (row.key.name == name)
            return row;
        names.emplace_back(row.key.name);
    }
    const std::string shown = printable(name);
    throw Error(fmt::format("unknown option key '{}'{}", shown, suggestion(shown, names, "'")));
}

} // namespace

std::vector<OptionKey> option_keys() {
    std::vector<OptionKey> keys(table.size());
    std::ranges::transform(table, keys.begin(), &Row::key);
    return keys;
}

bool is_option_key(std::string_view name) {
    return std::ranges::any_of(table, [&](const Row& row) { return row.key.name == name; });
}

OptionKey option_key(std::string_view name) {
    return row_of(name).key;
}

void set_option(Options& options, std::string_view assignment) {
    const size_t equals = assignment.find('=');
    const auto& [key, store] = row_of(assignment.substr(0, equals));
    const bool bare = equals == std::string_view::npos;
    const bool can_be_on = key.values.find("on|off") != std::string_view::npos;
    const std::string value(bare ? (can_be_on ? "on" : "") : assignment.substr(equals + 1));

    // "KEY=" clears a config file's value for a key that has no default.
    if (value.empty() && (bare || !key.default_value.empty()))
        throw Error(fmt::format("option {0} needs a value: {0}={1}", key.name, key.values));
    store(options, key, value);
}

} // namespace jobshell
