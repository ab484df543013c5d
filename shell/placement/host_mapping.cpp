#include "shell/placement/host_mapping.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace jobshell {
namespace {

// The most tasks that each host can take.
TaskCounts capacities(const std::vector<Host>& hosts, const MappingRequest& request) {
    const uint32_t most =
        std::min(request.distribution.tasks_per_node.value_or(max_node_ranks), max_node_ranks);
    TaskCounts counts;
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

void check_fit(uint64_t tasks, const TaskCounts& capacity, const MappingRequest& request) {
    if (tasks > max_job_ranks)
        throw Error(
            fmt::format("{} tasks are over the limit of {} in a job", tasks, max_job_ranks));
    if (tasks > uint64_t{max_node_ranks} * capacity.size())
        throw Error(
            fmt::format("{} tasks are over the limit of {} on each host", tasks, max_node_ranks));
    if (tasks > sum_of(capacity))
        throw DoesNotFit(
            fmt::format("{} tasks do not fit the {} slots of {}; --oversubscribe lifts the "
                        "limit",
                        tasks, sum_of(capacity), request.origin));
}

// Adds tasks to the hosts in turn, up to `most` on each, until there are `tasks` in all.
TaskCounts topped_up(TaskCounts counts, TaskCounts most, uint64_t tasks) {
    for (size_t host = 0; host < counts.size(); ++host)
        most[host] -= counts[host];
    for (const NodeId host : deal_in_turns(most, 1, tasks - sum_of(counts)))
        ++counts[host];
    return counts;
}

// Fills the slots as often as all of them can be, on the hosts that have capacity left. The rest is
// dealt one at a time, so that it is even.
TaskCounts fill_repeatedly(const TaskCounts& slots, const TaskCounts& capacity, uint64_t tasks) {
    const auto after = [&](uint64_t fillings) {
        TaskCounts counts;
        for (size_t host = 0; host < slots.size(); ++host)
            counts.push_back(std::min<uint64_t>(capacity[host], fillings * slots[host]));
        return counts;
    };
    uint64_t fillings = 0;
    for (uint64_t step = std::bit_floor(tasks); step > 0; step /= 2)
        if (sum_of(after(fillings + step)) <= tasks)
            fillings += step;
    return topped_up(after(fillings), after(fillings + 1), tasks);
}

void keep_first_nodes(std::vector<Host>& hosts, const MappingRequest& request) {
    if (hosts.empty())
        throw DoesNotFit(request.origin + " has no slot for the job");
    if (const auto nodes = request.distribution.nodes) {
        check_nodes(hosts.size(), *nodes, request);
        hosts.resize(*nodes);
    }
}

// Spreads tasks evenly over all hosts' objects. The first objects get the remainder.
TaskCounts spanned(size_t hosts, uint64_t objects_each, uint64_t tasks) {
    const uint64_t objects = hosts * objects_each;
    uint64_t extra = tasks % objects;
    TaskCounts counts(hosts);
    for (uint32_t& count : counts) {
        const uint64_t more = std::min(extra, objects_each);
        count = static_cast<uint32_t>(tasks / objects * objects_each + more);
        extra -= more;
    }
    return counts;
}

} // namespace

TaskCounts count_tasks(std::vector<Host> hosts, const MappingRequest& request) {
    const Distribution& distribution = request.distribution;
    keep_first_nodes(hosts, request);
    if (distribution.tasks_per_node)
        check_tasks_per_node(hosts, *distribution.tasks_per_node, request);

    TaskCounts slots;
    for (const Host& host : hosts)
        slots.push_back(distribution.tasks_per_node.value_or(host.slots));
    const uint64_t tasks = request.tasks.value_or(sum_of(slots));
    const TaskCounts capacity = capacities(hosts, request);
    check_fit(tasks, capacity, request);
    if (distribution.spans && !distribution.tasks_per_node)
        return spanned(hosts.size(), request.objects_per_host, tasks);

    if (request.spreads_excess && tasks > sum_of(slots)) {
        for (size_t host = 0; host < hosts.size(); ++host)
            slots[host] = distribution.cyclic ? 0 : std::min(slots[host], capacity[host]);
        return topped_up(slots, capacity, tasks);
    }
    uint64_t left = tasks;
    const bool fills = !distribution.nodes && !distribution.cyclic;
    for (size_t host = 0; host < slots.size() && fills; ++host) {
        slots[host] = static_cast<uint32_t>(std::min<uint64_t>(slots[host], left));
        left -= std::min(slots[host], capacity[host]);
    }
    return fill_repeatedly(slots, capacity, tasks);
}

std::vector<NodeId> go_round(std::vector<Host> hosts, const MappingRequest& request) {
    struct ListEntry {
        uint32_t position;
        uint32_t slots;
        NodeId host;
    };
    keep_first_nodes(hosts, request);
    const auto each = request.distribution.tasks_per_node;
    std::vector<ListEntry> entries;
    for (NodeId host = 0; host < hosts.size(); ++host) {
        if (each || hosts[host].entries.empty())
            entries.push_back({0, each.value_or(hosts[host].slots), host});
        else
            for (const Host::Occurrence& entry : hosts[host].entries)
                entries.push_back({entry.position, entry.slots, host});
    }
    std::ranges::stable_sort(entries, {}, &ListEntry::position);

    uint64_t slots = 0;
    for (const ListEntry& entry : entries)
        slots += entry.slots;
    const uint64_t tasks = request.tasks.value_or(slots);
    TaskCounts room = capacities(hosts, {tasks, {}, request.oversubscribe, ""});
    check_fit(tasks, room, request);
    const auto turn = [&](uint32_t entry, uint32_t /*round*/) {
        const uint32_t count = std::min(entries[entry].slots, room[entries[entry].host]);
        room[entries[entry].host] -= count;
        return count;
    };
    std::vector<NodeId> ranks = deal_in_turns(entries.size(), turn, tasks);
    for (NodeId& taker : ranks)
        taker = entries[taker].host;
    return ranks;
}

std::vector<NodeId> rank_in_order(TaskCounts counts, const Distribution& distribution) {
    const bool by_node = distribution.order == Distribution::Order::as_mapped
                             ? distribution.cyclic
                             : distribution.order == Distribution::Order::by_node;
    return deal_in_turns(std::move(counts), by_node ? distribution.plane_size : max_job_ranks);
}

std::vector<std::vector<Rank>> ranks_by_node(const Layout& layout, size_t nodes) {
    std::vector<std::vector<Rank>> ranks(nodes);
    for (Rank rank = 0; rank < layout.size(); ++rank)
        ranks[layout.node_of(rank)].push_back(rank);
    return ranks;
}

} // namespace jobshell
