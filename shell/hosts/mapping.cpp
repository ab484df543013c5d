#include "shell/hosts/mapping.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace jobshell {
namespace {

using Counts = TaskCounts;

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

void keep_first_nodes(std::vector<Host>& hosts, const MappingRequest& request) {
    if (hosts.empty())
        throw DoesNotFit(request.origin + " has no slot for the job");
    if (const auto nodes = request.distribution.nodes) {
        check_nodes(hosts.size(), *nodes, request);
        hosts.resize(*nodes);
    }
}

// The first objects get one more than the others.
Counts spanned(size_t hosts, uint64_t objects_each, uint64_t tasks) {
    const uint64_t objects = hosts * objects_each;
    uint64_t extra = tasks % objects;
    Counts counts(hosts);
    for (uint32_t& count : counts) {
        const uint64_t more = std::min(extra, objects_each);
        count = static_cast<uint32_t>(tasks / objects * objects_each + more);
        extra -= more;
    }
    return counts;
}

} // namespace

Counts count_tasks(std::vector<Host> hosts, const MappingRequest& request) {
    const Distribution& distribution = request.distribution;
    keep_first_nodes(hosts, request);
    if (distribution.tasks_per_node)
        check_tasks_per_node(hosts, *distribution.tasks_per_node, request);

    Counts slots;
    for (const Host& host : hosts)
        slots.push_back(distribution.tasks_per_node.value_or(host.slots));
    const uint64_t tasks = request.tasks.value_or(sum(slots));
    Counts capacity = capacities(hosts, request);
    check_fit(tasks, capacity, request);
    if (distribution.spans && !distribution.tasks_per_node)
        return spanned(hosts.size(), request.objects_per_host, tasks);

    Counts counts(hosts.size());
    std::vector<NodeId> dealt;
    if (request.spreads_excess && tasks > sum(slots)) {
        for (size_t node = 0; node < hosts.size() && !distribution.cyclic; ++node) {
            counts[node] = std::min(slots[node], capacity[node]);
            capacity[node] -= counts[node];
        }
        deal(all_nodes(hosts.size()), capacity, tasks - sum(counts), dealt);
    } else {
        uint64_t left = tasks;
        const bool fills = !distribution.nodes && !distribution.cyclic;
        for (size_t node = 0; node < slots.size() && fills; ++node) {
            slots[node] = static_cast<uint32_t>(std::min<uint64_t>(slots[node], left));
            left -= std::min(slots[node], capacity[node]);
        }
        dealt = deal_rounds(slots, capacity, tasks);
    }
    for (const NodeId node : dealt)
        ++counts[node];
    return counts;
}

std::vector<NodeId> go_round(std::vector<Host> hosts, const MappingRequest& request) {
    struct Turn {
        Host::Entry entry;
        NodeId host;
    };
    keep_first_nodes(hosts, request);
    const auto each = request.distribution.tasks_per_node;
    std::vector<Turn> turns;
    for (NodeId node = 0; node < hosts.size(); ++node) {
        if (each || hosts[node].entries.empty())
            turns.push_back({{0, each.value_or(hosts[node].slots)}, node});
        else
            for (const Host::Entry& entry : hosts[node].entries)
                turns.push_back({entry, node});
    }
    std::ranges::stable_sort(turns, {}, [](const Turn& turn) { return turn.entry.position; });
    std::erase_if(turns, [](const Turn& turn) { return turn.entry.slots == 0; });

    uint64_t slots = 0;
    for (const Turn& turn : turns)
        slots += turn.entry.slots;
    const uint64_t tasks = request.tasks.value_or(slots);
    Counts room = capacities(hosts, {tasks, {}, request.oversubscribe, ""});
    check_fit(tasks, room, request);
    std::vector<NodeId> ranks;
    while (ranks.size() < tasks && !turns.empty()) {
        for (const auto& [entry, node] : turns) {
            const auto count = std::min<uint64_t>({entry.slots, room[node], tasks - ranks.size()});
            ranks.insert(ranks.end(), count, node);
            room[node] -= static_cast<uint32_t>(count);
        }
        std::erase_if(turns, [&](const Turn& turn) { return room[turn.host] == 0; });
    }
    return ranks;
}

std::vector<NodeId> rank_in_turns(Counts counts,
                                  const std::function<uint32_t(NodeId, uint32_t round)>& turn) {
    std::vector<NodeId> ranks;
    std::vector<NodeId> open = all_nodes(counts.size());
    for (uint32_t round = 0; !open.empty(); ++round) {
        std::erase_if(open, [&](NodeId node) { return counts[node] == 0; });
        for (const NodeId node : open) {
            const uint32_t count = std::min(counts[node], turn(node, round));
            ranks.insert(ranks.end(), count, node);
            counts[node] -= count;
        }
    }
    return ranks;
}

std::vector<NodeId> rank_in_order(Counts counts, const Distribution& distribution) {
    const bool by_node = distribution.order == Distribution::Order::as_mapped
                             ? distribution.cyclic
                             : distribution.order == Distribution::Order::by_node;
    return rank_in_turns(std::move(counts),
                         [=](NodeId, uint32_t) { return by_node ? 1 : max_job_ranks; });
}

std::vector<std::vector<Rank>> ranks_by_node(const Layout& layout, size_t nodes) {
    std::vector<std::vector<Rank>> ranks(nodes);
    for (Rank rank = 0; rank < layout.size(); ++rank)
        ranks[layout.node_of(rank)].push_back(rank);
    return ranks;
}

} // namespace jobshell
