#include "shell/placement/resource_sets.hpp"

#include "shell/placement/cpu_pool.hpp"
#include "shell/placement/turns.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace jobshell {
namespace {

[[noreturn]] void refuse_cpus(const NodeTasks& node, const Hardware& hardware, uint64_t needed,
                              Level unit, const std::string& more = "") {
    throw Error(fmt::format(
        "cannot bind the tasks on {}: they need {} {}s, and jobshell may use {} (CPUs {}){}",
        node.host, needed, level_name(unit), hardware.parts(unit).size(), hardware.usable().text(),
        more));
}

// The unit of CPUs for tasks that have a resource set each.
Level unit_level(const PlacementRequest& request) {
    const bool threads = request.map_by == Level::hwthread ||
                         (request.bind_to == Level::hwthread && request.map_by != Level::core);
    return threads ? Level::hwthread : Level::core;
}

// The level, such as sockets, over which tasks with a set each are spread. None if they fill the
// node in order.
Level spread_level(const PlacementRequest& request) {
    const Level level =
        request.map_by != Level::none ? request.map_by : request.bind_to.value_or(Level::none);
    return level > Level::core ? level : Level::none;
}

[[noreturn]] void refuse_tasks(const NodeTasks& node, const Hardware& hardware,
                               const CpuPool& pool) {
    uint64_t needed = 0;
    for (const NodeTasks::Task& task : node.tasks)
        if (node.request.bind_level(task.cores) != Level::none)
            needed += node.request.cores_needed(task.cores);
    const Level unit = unit_level(node.request);
    if (needed > hardware.parts(unit).size())
        refuse_cpus(node, hardware, needed, unit);
    std::vector<std::string> sizes;
    for (const size_t size : pool.domain_sizes())
        sizes.push_back(std::to_string(size));
    refuse_cpus(node, hardware, needed, unit,
                fmt::format(", but each task must fit in one {}, and those have {}",
                            level_name(spread_level(node.request)), join(sizes, ", ")));
}

ResourceSet take_set(CpuPool& pool, uint32_t count, const CpuPool::Preference& preferred,
                     bool may_share) {
    std::vector<CpuSet> units = pool.take(count, preferred);
    if (units.empty() && may_share) {
        pool.refill();
        units = pool.take(count, preferred);
    }
    ResourceSet set;
    for (const CpuSet& unit : units)
        set.add(unit);
    return set;
}

// Only the last set may stay short of tasks.
std::vector<uint32_t> deal_to_sets(const PlacementRequest& request, size_t tasks) {
    const uint32_t quota = request.tasks_per_set;
    TaskCounts room(tasks / quota, quota);
    room.push_back(tasks % quota);
    return deal_in_turns(room, request.tasks_per_turn == 0 ? quota : request.tasks_per_turn);
}

CpuSet named_cpus(const CpuList& list, const NodeTasks& node, size_t local_rank,
                  const Hardware& hardware) {
    const auto refuse = [&](std::string_view noun, uint32_t index, const std::string& present) {
        return Error(fmt::format("cannot bind rank {} on {} to {} {}: jobshell may use {}",
                                 node.tasks[local_rank].rank, node.host, noun, index, present));
    };
    const auto first = [](size_t count) { return fmt::format("0-{}", count - 1); };
    const std::vector<CpuSet>& sockets = hardware.parts(Level::socket);
    if (list.socket && *list.socket >= sockets.size())
        throw refuse("socket", *list.socket, first(sockets.size()));
    CpuSet scope = list.socket ? sockets[*list.socket] : hardware.usable();
    if (list.indexes.empty())
        return scope;

    const Level level = list.numbering == CpuList::Numbering::cores ? Level::core : Level::hwthread;
    const std::vector<size_t> units = hardware.touched(scope, level);
    CpuSet cpus;
    for (const uint32_t index : list.indexes) {
        const bool by_kernel = list.numbering == CpuList::Numbering::kernel;
        if (by_kernel && hwloc_bitmap_isset(scope.get(), index) != 0)
            hwloc_bitmap_set(cpus.get(), index);
        else if (!by_kernel && index < units.size())
            cpus.add(hardware.parts(level)[units[index]].get());
        else
            node.note_missing(
                node.request.missing_cpus,
                by_kernel ? refuse("CPU", index, scope.text())
                          : refuse(level_name(level), index,
                                   first(units.size()) + (list.socket ? " of that socket" : "")));
    }
    return cpus;
}

// Each NUMA node gets a task for each core: first the device's own, then the rest of its socket.
Mapping fill_from_device(const NodeTasks& node, const Hardware& hardware) {
    const PlacementRequest& request = node.request;
    const CpuSet beside = hardware.beside_device(request.near_device);
    if (beside.empty())
        node.warning =
            fmt::format("--map-by dist finds no device '{}' on {}, so its NUMA nodes are "
                        "filled in order",
                        printable(request.near_device), node.host);
    const CpuSet socket = hardware.widened(beside, Level::socket);
    std::vector<CpuSet> domains = hardware.parts(Level::numa);
    std::ranges::stable_sort(domains, {}, [&](const CpuSet& domain) {
        return std::pair(!domain.overlaps(beside.get()), !domain.overlaps(socket.get()));
    });
    Mapping mapping;
    std::vector<size_t> places;
    for (const CpuSet& domain : domains) {
        const size_t cpus =
            hardware.touched(domain, request.counts_hwthreads ? Level::hwthread : Level::core)
                .size();
        places.insert(places.end(),
                      std::max<size_t>(cpus / request.cores_needed(node.tasks.at(0).cores), 1),
                      mapping.sets.size());
        mapping.sets.emplace_back().add(domain);
    }
    for (size_t task = 0; task < node.tasks.size(); ++task)
        mapping.set_of_task.push_back(places[task % places.size()]);
    return mapping;
}

} // namespace

const Pin& pin_of(const NodeTasks& node, size_t local_rank) {
    static const Pin whole_node{{CpuList{}}};
    const PlacementRequest& request = node.request;
    if (request.pinning == PlacementRequest::Pinning::first_local_ranks &&
        local_rank >= request.pins.size())
        return whole_node;
    return request.pins.at(request.pinning == PlacementRequest::Pinning::by_rank
                               ? node.tasks[local_rank].rank
                               : local_rank % request.pins.size());
}

uint32_t counted_sets(const NodeTasks& node) {
    const size_t quota = node.request.tasks_per_set;
    return static_cast<uint32_t>((node.tasks.size() + quota - 1) / quota);
}

// If sets do not divide the node evenly, they wrap around until a set ends where the first began.
Mapping map_to_objects(const NodeTasks& node, const Hardware& hardware) {
    const PlacementRequest& request = node.request;
    if (!request.near_device.empty())
        return fill_from_device(node, hardware);
    const std::vector<CpuSet>& objects = hardware.parts(request.map_by);
    const size_t size = request.set_size;
    if (size > objects.size())
        refuse_cpus(node, hardware, size, request.map_by);
    Mapping mapping;
    mapping.sets.resize(objects.size() / std::gcd(objects.size(), size));
    for (size_t index = 0; index < mapping.sets.size() * size; ++index)
        mapping.sets[index / size].add(objects[index % objects.size()]);

    size_t first_of_app = 0;
    for (size_t task = 0; task < node.tasks.size(); ++task) {
        if (node.tasks[task].app != node.tasks[first_of_app].app)
            first_of_app = task;
        const size_t set = request.tasks_per_set > 0 ? (task - first_of_app) / request.tasks_per_set
                                                     : task % mapping.sets.size();
        if (set >= mapping.sets.size())
            refuse_cpus(node, hardware, counted_sets(node), request.map_by);
        mapping.set_of_task.push_back(set);
    }
    return mapping;
}

Mapping map_to_pins(const NodeTasks& node, const Hardware& hardware) {
    Mapping mapping;
    for (size_t task = 0; task < node.tasks.size(); ++task) {
        CpuSet cpus;
        for (const CpuList& list : pin_of(node, task).cpus)
            cpus.add(named_cpus(list, node, task, hardware).get());
        if (node.request.pinning == PlacementRequest::Pinning::one_cpu_each) {
            const std::vector<unsigned> numbers = cpus.numbers();
            if (task >= numbers.size())
                throw Error(fmt::format("cannot bind {} tasks on {} to one each of the CPUs {}",
                                        node.tasks.size(), node.host, cpus.text()));
            hwloc_bitmap_only(cpus.get(), numbers[task]);
        }
        mapping.sets.emplace_back().add(cpus);
        mapping.set_of_task.push_back(task);
    }
    return mapping;
}

Mapping map_one_per_task(const NodeTasks& node, const Hardware& hardware, GpuDealer& gpus) {
    const PlacementRequest& request = node.request;
    const Level unit = unit_level(request);
    const Level spread = spread_level(request);
    const Level filled = gpus.has_claims_to_serve() ? Level::numa : Level::socket;
    CpuPool pool(hardware, unit, spread != Level::none ? spread : filled, spread != Level::none);
    const bool overloads =
        request.oversubscribe || request.overload == PlacementRequest::Overload::allow;

    Mapping mapping;
    for (size_t task = 0; task < node.tasks.size(); ++task) {
        const uint32_t cores = node.tasks[task].cores;
        const Level level = request.bind_level(cores);
        const size_t claim = gpus.claim_for_task(task);
        ResourceSet set;
        if (level != Level::none) {
            set = take_set(
                pool, std::max(cores, 1U),
                [&](const CpuSet& domain) { return gpus.suits(claim, domain); },
                overloads || (level > unit && cores == 0));
            if (set.parts.empty())
                refuse_tasks(node, hardware, pool);
        }
        gpus.serve_beside(claim, hardware.widened(set.cpus, level));
        mapping.sets.push_back(std::move(set));
        mapping.set_of_task.push_back(task);
    }
    return mapping;
}

Mapping map_to_counted_sets(const NodeTasks& node, const Hardware& hardware, GpuDealer& gpus) {
    const PlacementRequest& request = node.request;
    const uint32_t sets = counted_sets(node);
    const auto cores = static_cast<uint32_t>(hardware.parts(Level::core).size());
    const uint32_t size =
        request.set_size == even_share ? std::max(cores / sets, 1U) : request.set_size;
    const bool by_gpus =
        gpus.has_claims_to_serve() && request.follows_gpus && request.sets_per_socket == 0;
    CpuPool pool(hardware, Level::core, by_gpus ? Level::numa : Level::socket, false);
    const std::vector<CpuSet>& sockets = hardware.parts(Level::socket);

    const std::vector<uint32_t> dealt = deal_to_sets(request, node.tasks.size());
    Mapping mapping{{}, {dealt.begin(), dealt.end()}};
    gpus.claim_for_sets(mapping.set_of_task, sets);
    for (size_t index = 0; index < sets; ++index) {
        const auto preferred = [&](const CpuSet& domain) {
            if (request.sets_per_socket > 0)
                return sockets[index / request.sets_per_socket % sockets.size()].overlaps(
                    domain.get());
            return !by_gpus || gpus.suits(index, domain);
        };
        ResourceSet set = take_set(pool, size, preferred, request.oversubscribe);
        if (set.parts.empty())
            refuse_cpus(node, hardware, uint64_t{sets} * size, Level::core);
        gpus.serve_beside(index, set.cpus);
        mapping.sets.push_back(std::move(set));
    }
    return mapping;
}

} // namespace jobshell
