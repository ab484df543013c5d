#include "shell/cli/rank_files.hpp"

#include "shell/cli/option_values.hpp"
#include "shell/cli/policies.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace jobshell {
namespace {

using Numbering = CpuList::Numbering;

struct Place {
    RankHost host;
    Pin pin;
    uint32_t app = 0;
};
using Places = std::map<uint32_t, Place>; // by rank

uint32_t number(const std::string& text, std::string_view what) {
    const auto value = parse_unsigned(text);
    if (!value || *value >= max_job_ranks)
        throw Error(fmt::format("'{}' is not {}", printable(text, 60), what));
    return static_cast<uint32_t>(*value);
}

std::string without_blanks(std::string_view text) {
    return join(split_words(text), "");
}

void add_place(Places& places, uint32_t rank, const Place& place) {
    if (!places.emplace(rank, place).second)
        throw Error(fmt::format("rank {} is placed twice", rank));
}

// Returns the pins, by rank.
std::vector<Pin> take_places(CommandLine& command, const Places& places, const std::string& path) {
    std::vector<Pin> pins;
    for (const auto& [rank, place] : places) {
        if (rank != pins.size())
            throw Error(fmt::format("{} gives rank {} no place", path, pins.size()));
        pins.push_back(place.pin);
        command.rank_hosts.push_back(place.host);
    }
    if (pins.empty())
        throw Error(path + " places no rank");
    return pins;
}

// "0-2,5", "1:0-2", "0:*;1:0" or "0:0,1:0": a colon follows a socket.
std::vector<CpuList> slot_list(const std::string& text) {
    std::vector<CpuList> lists;
    for (const std::string& group : split(text, ';')) {
        std::vector<std::optional<uint32_t>> sockets{std::nullopt};
        for (const std::string& entry : split(group, ',')) {
            const size_t colon = entry.find(':');
            if (colon != std::string::npos) {
                const auto named = parse_indexes(entry.substr(0, colon));
                sockets.assign(named.begin(), named.end());
            }
            const std::string cores = entry.substr(colon + 1);
            for (const auto& socket : sockets)
                lists.push_back({Numbering::cores,
                                 cores == "*" ? std::vector<uint32_t>() : parse_indexes(cores),
                                 socket});
        }
    }
    return lists;
}

void read_rank_line(std::string_view line, Places& places) {
    const auto words = split_words(replaced(std::string(line), "=", " = "));
    const auto is = [&](size_t index, const char* word) {
        return same_ignoring_case(words[index], word);
    };
    if (words.size() < 7 || !is(0, "rank") || !is(2, "=") || !(is(4, "slot") || is(4, "slots")) ||
        !is(5, "="))
        throw Error("expected a line such as: rank 0=HOST slot=0:0-3");
    Place place;
    if (words[3].starts_with("+n"))
        place.host.index = number(words[3].substr(2), "a host's number");
    else
        place.host.name = words[3];
    place.pin.cpus = slot_list(join({words.begin() + 6, words.end()}, ""));
    add_place(places, number(words[1], "a rank"), place);
}

class ResourceFile {
public:
    void read_line(std::string_view line) {
        const size_t colon = line.find(':');
        if (colon == std::string_view::npos)
            throw Error("expected a line such as: rank: 0: { host: 1; cpu: {0-3} }");
        const std::string key = lower_case(without_blanks(line.substr(0, colon)));
        const std::string_view rest = line.substr(colon + 1);
        if (key.starts_with("app"))
            programs[number(key.substr(3), "an app's number")] = option_values::quoted_words(rest);
        else if (key == "rank" || parse_unsigned(key))
            read_set(key, without_blanks(rest));
        else
            read_setting(key, lower_case(without_blanks(rest)));
    }

    Places places;
    std::map<uint32_t, std::vector<std::string>> programs;

private:
    void read_setting(const std::string& key, const std::string& value) {
        if (key == "cpu_index_using" && (value == "logical" || value == "physical"))
            numbering_ = value == "logical" ? Numbering::hwthreads : Numbering::kernel;
        else if (key != "overlapping_rs" && !key.starts_with("oversubscribe_") &&
                 !key.starts_with("skip_missing_") &&
                 (key != "launch_distribution" || value != "packed"))
            throw Error(fmt::format("'{}: {}' is not supported", printable(key), printable(value)));
    }

    // "{0-3},{8:4}", where 8:4 is four from 8 on; or "*", which gives no group.
    static std::vector<std::vector<uint32_t>> groups_of(const std::string& text) {
        std::vector<std::vector<uint32_t>> groups;
        if (text == "*")
            return groups;
        if (!text.starts_with('{') || !text.ends_with('}'))
            throw Error(fmt::format("'{}' is not a list such as {{0-3}},{{4-7}}", printable(text)));
        for (const std::string& group :
             split(replaced(text.substr(1, text.size() - 2), "},{", "|"), '|')) {
            std::vector<std::string> ranges = split(group, ',');
            for (std::string& range : ranges) {
                if (const size_t colon = range.find(':'); colon != std::string::npos) {
                    const uint32_t first = number(range.substr(0, colon), "a number");
                    range = fmt::format("{}-{}", first,
                                        first + number(range.substr(colon + 1), "a count") - 1);
                }
            }
            groups.push_back(parse_indexes(join(ranges, ",")));
        }
        return groups;
    }

    static RankHost host_of(const std::string& key, const std::string& value) {
        if (key == "hostname")
            return {value};
        const uint32_t host = number(value, "a host's number");
        return host == 0 ? RankHost{"localhost"} : RankHost{"", host - 1};
    }

    std::vector<uint32_t> ranks_of(const std::string& key, const std::string& listed) const {
        if (key == "rank")
            return parse_indexes(listed.ends_with(':') ? listed.substr(0, listed.size() - 1) : "");
        return parse_indexes(
            fmt::format("{}-{}", places.size(), places.size() + number(key, "a count") - 1));
    }

    // The text is "RANKS:{FIELDS}:appN" after "rank:", and lacks RANKS after a count.
    void read_set(const std::string& key, const std::string& text) {
        const size_t open = text.find('{');
        const size_t close = text.rfind('}');
        if (open == std::string::npos || close == std::string::npos || close < open)
            throw Error("a resource set stands between { and }");
        const std::vector<uint32_t> ranks = ranks_of(key, text.substr(0, open));
        Place place;
        if (const std::string app = lower_case(text.substr(close + 1)); !app.empty())
            place.app = number(app.starts_with(":app") ? app.substr(4) : app, "an app's number");

        std::vector<std::vector<uint32_t>> cpus;
        bool has_host = false;
        for (const std::string& field : split(text.substr(open + 1, close - open - 1), ';')) {
            const std::string name = lower_case(field.substr(0, field.find(':')));
            const std::string value = field.substr(field.find(':') + 1);
            if (name == "host" || name == "hostname") {
                place.host = host_of(name, value);
                has_host = true;
            } else if (name == "cpu") {
                cpus = groups_of(value);
            } else if (name == "gpu") {
                place.pin.all_gpus = value == "*";
                for (const auto& group : groups_of(value))
                    place.pin.gpus.insert(place.pin.gpus.end(), group.begin(), group.end());
            } else if (name != "mem" && !field.empty()) {
                throw Error(fmt::format("'{}' is not host, hostname, cpu, gpu or mem",
                                        printable(name, 60)));
            }
        }
        if (!has_host)
            throw Error("the resource set names no host");
        add_ranks(ranks, place, cpus);
    }

    // Ranks take one group of CPUs each, or else share them all.
    void add_ranks(const std::vector<uint32_t>& ranks, Place place,
                   std::vector<std::vector<uint32_t>> groups) {
        if (groups.empty())
            groups.emplace_back();
        if (ranks.size() > 1 && groups.size() > 1 && groups.size() != ranks.size())
            throw Error(
                fmt::format("{} ranks have {} groups of CPUs", ranks.size(), groups.size()));
        for (size_t index = 0; index < ranks.size(); ++index) {
            place.pin.cpus.clear();
            for (size_t group = 0; group < groups.size(); ++group)
                if (groups.size() != ranks.size() || group == index)
                    place.pin.cpus.push_back({numbering_, groups[group]});
            add_place(places, ranks[index], place);
        }
    }

    Numbering numbering_ = Numbering::hwthreads;
};

} // namespace

void read_rank_file(OptionUse& use, const std::string& file) {
    policies::follow_rules(use, Dialect::mpirun);
    Places places;
    for_each_host_line(use.command.path_of(file),
                       [&](std::string_view line) { read_rank_line(line, places); });
    policies::pin(use, take_places(use.command, places, file), PlacementRequest::Pinning::by_rank);
}

void read_resource_file(CommandLine& command) {
    const std::string& path = command.resource_file;
    ResourceFile file;
    for_each_host_line(command.path_of(path), [&](std::string_view line) { file.read_line(line); });
    command.placement.pins = take_places(command, file.places, path);
    command.placement.pinning = PlacementRequest::Pinning::by_rank;

    const AppRequest typed = command.apps.at(0);
    if (!typed.argv.empty() && !file.programs.empty())
        throw Error(path + " names the programs, so the command line must name none");
    command.apps.clear();
    for (const auto& [rank, place] : file.places) {
        if (place.app == command.apps.size()) {
            command.apps.push_back(typed);
            if (!file.programs.empty() || place.app > 0)
                command.apps.back().argv = file.programs[place.app];
        } else if (place.app + 1 != command.apps.size()) {
            throw Error(fmt::format("{}: rank {} is of app {}, but each app's ranks must be "
                                    "consecutive and follow those of the app before it",
                                    path, rank, place.app));
        }
        command.apps.back().tasks = command.apps.back().tasks.value_or(0) + 1;
    }
}

} // namespace jobshell
