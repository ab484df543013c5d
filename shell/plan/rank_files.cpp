#include "shell/plan/rank_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace jobshell {
namespace {

using Numbering = CpuList::Numbering;

struct Place {
    RankHost host;
    Pin pin;
};
using Places = std::map<uint32_t, Place>; // by rank

void add_place(Places& places, uint32_t rank, const Place& place) {
    if (!places.emplace(rank, place).second)
        throw Error(fmt::format("rank {} is placed twice", rank));
}

// Returns the pins, by rank.
std::vector<Pin> take_places(JobRequest& job, const Places& places, const std::string& path) {
    std::vector<Pin> pins;
    for (const auto& [rank, place] : places) {
        if (rank != pins.size())
            throw Error(fmt::format("{} gives rank {} no place", path, pins.size()));
        pins.push_back(place.pin);
        job.mapping.rank_hosts.push_back(place.host);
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
        place.host.index = rank_file_number(words[3].substr(2), "a host's number");
    else
        place.host.name = words[3];
    place.pin.cpus = slot_list(join({words.begin() + 6, words.end()}, ""));
    add_place(places, rank_file_number(words[1], "a rank"), place);
}

} // namespace

uint32_t rank_file_number(const std::string& text, std::string_view what) {
    const auto value = parse_unsigned(text);
    if (!value || *value >= max_job_ranks)
        throw Error(fmt::format("'{}' is not {}", printable(text, 60), what));
    return static_cast<uint32_t>(*value);
}

void read_rank_file(const PolicyUse& use, const std::string& file) {
    policies::follow_style(use, BindingStyle::open_mpi);
    Places places;
    for_each_host_line(file, [&](std::string_view line) { read_rank_line(line, places); });
    policies::pin(use, take_places(use.job, places, file), PlacementRequest::Pinning::by_rank);
}

} // namespace jobshell
