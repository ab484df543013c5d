#include "shell/hosts/mapping.hpp"

#include "support/error.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace jobshell {
namespace {

using Counts = std::vector<uint32_t>; // by host

uint64_t sum(const Counts& counts) {
    return std::accumulate(counts.begin(), counts.end(), uint64_t{0});
}

std::vector<NodeId> all_nodes(size_t count) {
    std::vector<NodeId> nodes(count);
    std::iota(nodes.begin(), nodes.end(), 0);
    return nodes;
}

// Adds ranks to the hosts in turn, one each, until there are `tasks` or no host has room left.
void deal(std::vector<NodeId> open, Counts& room, uint64_t tasks, std::vector<NodeId>& ranks) {
    while (!open.empty() && ranks.size() < tasks) {
        std::erase_if(open, [&](NodeId node) { return room[node] == 0; });
        for (size_t turn = 0; turn < open.size() && ranks.size() < tasks; ++turn) {
            --room[open[turn]];
            ranks.push_back(open[turn]);
        }
    }
}

// The most tasks that each host can take.
Counts capacities(const std::vector<Host>& hosts, const MappingRequest& request) {
    const uint32_t most =
        std::min(request.distribution.tasks_per_node.value_or(max_node_ranks), max_node_ranks);
    Counts counts;
    for (const Host& host : hosts)
        counts.push_back(request.oversubscribe ? most : std::min(most, host.limit.value_or(most)));
    return counts;
}

void check_nodes(size_t hosts, uint32_t nodes, const MappingRequest& request) {
    if (nodes > hosts)
        throw DoesNotFit(
            fmt::format("--nodes asks for {} hosts, but {} has {}", nodes, request.origin, hosts));
    if (request.tasks && *request.tasks < nodes)
        throw Error(
            fmt::format("{} nodes need a task each, but -n gives {}", nodes, *request.tasks));
}

void check_tasks_per_node(const std::vector<Host>& hosts, uint32_t each,
                          const MappingRequest& request) {
    const uint64_t fitting = uint64_t{each} * hosts.size();
    const uint64_t tasks = request.tasks.value_or(fitting);
    if (tasks > fitting)
        throw DoesNotFit(
            fmt::format("-n asks for {} tasks, but --ppn {} on the {} host{} of {} makes {}", tasks,
                        each, hosts.size(), hosts.size() == 1 ? "" : "s", request.origin, fitting));
    for (uint64_t index = 0; !request.oversubscribe && index * each < tasks; ++index) {
        const Host& host = hosts[index];
        if (host.limit && *host.limit < std::min<uint64_t>(each, tasks - index * each))
            throw DoesNotFit(
                fmt::format("--ppn asks for {} tasks on {}, but its slots in {} number {}; "
                            "--oversubscribe lifts the limit",
                            each, host.name, request.origin, *host.limit));
    }
}

void check_fit(uint64_t tasks, const Counts& capacity, const MappingRequest& request) {
    if (tasks > max_job_ranks)
        throw Error(
            fmt::format("{} tasks are over the limit of {} in a job", tasks, max_job_ranks));
    if (tasks > uint64_t{max_node_ranks} * capacity.size())
        throw Error(
            fmt::format("{} tasks are over the limit of {} on each host", tasks, max_node_ranks));
    if (tasks > sum(capacity))
        throw DoesNotFit(
            fmt::format("{} tasks do not fit the {} slots of {}; --oversubscribe lifts the "
                        "limit",
                        tasks, sum(capacity), request.origin));
}

// Fills the slots, and then goes over them again on the hosts that have capacity left. The tasks of
// each round are dealt in turn, so a last partial round is even.
std::vector<NodeId> deal_rounds(const Counts& slots, Counts capacity, uint64_t tasks) {
    std::vector<NodeId> ranks;
    std::vector<NodeId> open = all_nodes(slots.size());
    Counts room(slots.size());
    while (ranks.size() < tasks) {
        std::erase_if(open, [&](NodeId node) { return capacity[node] == 0; });
        for (const NodeId node : open) {
            room[node] = std::min(slots[node], capacity[node]);
            capacity[node] -= room[node];
        }
        deal(open, room, tasks, ranks);
    }
    return ranks;
}

} // namespace

Layout map_ranks(std::vector<Host> hosts, const MappingRequest& request) {
    const Distribution& distribution = request.distribution;
    if (distribution.nodes) {
        check_nodes(hosts.size(), *distribution.nodes, request);
        hosts.resize(*distribution.nodes);
    }
    if (distribution.tasks_per_node)
        check_tasks_per_node(hosts, *distribution.tasks_per_node, request);

    Counts slots;
    for (const Host& host : hosts)
        slots.push_back(distribution.tasks_per_node.value_or(host.slots));
    const uint64_t tasks = request.tasks.value_or(sum(slots));
    const Counts capacity = capacities(hosts, request);
    check_fit(tasks, capacity, request);

    if (!distribution.nodes && !distribution.cyclic) { // fill each host before using the next
        uint64_t left = tasks;
        for (size_t node = 0; node < slots.size(); ++node) {
            slots[node] = static_cast<uint32_t>(std::min<uint64_t>(slots[node], left));
            left -= std::min(slots[node], capacity[node]);
        }
    }
    std::vector<NodeId> ranks = deal_rounds(slots, capacity, tasks);
    Counts counts(hosts.size());
    for (const NodeId node : ranks)
        ++counts[node];
    ranks.clear();
    if (distribution.cyclic)
        deal(all_nodes(hosts.size()), counts, tasks, ranks);
    else
        for (NodeId node = 0; node < hosts.size(); ++node)
            ranks.insert(ranks.end(), counts[node], node);
    return Layout(ranks);
}

} // namespace jobshell
