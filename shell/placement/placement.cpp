#include "shell/placement/placement.hpp"

#include "shell/placement/binding.hpp"
#include "support/text.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jobshell {
namespace {

using Sets = PlacementRequest::Sets;

// A scheduler's CPUs may be cores or hardware threads, and its tasks may outnumber them.
void grant_allocated_cpus(NodeTasks& node, const Hardware& hardware) {
    PlacementRequest& request = node.request;
    if (request.sets != Sets::one_per_task || request.bind_to)
        return;
    const auto wishes = [&](const NodeTasks::Task& task) {
        return task.allocated_cpus > 0 && (task.cores == 0 ? request.map_by == Level::none
                                                           : task.cores == task.allocated_cpus);
    };
    uint64_t total = 0;
    for (const NodeTasks::Task& task : node.tasks)
        total += wishes(task) ? task.allocated_cpus : task.cores;
    const bool fits_cores = total <= hardware.parts(Level::core).size();
    const bool fits_threads =
        total <= hardware.parts(Level::hwthread).size() && std::ranges::all_of(node.tasks, wishes);
    if ((!fits_cores || request.counts_hwthreads) && fits_threads)
        request.bind_to = Level::hwthread;
    for (NodeTasks::Task& task : node.tasks)
        if (wishes(task))
            task.cores = fits_cores || fits_threads ? task.allocated_cpus : 0;
}

// As srun does. Unasked, it binds tasks that are as many as the sockets, cores or threads.
void deal_over_sockets(NodeTasks& node, const Hardware& hardware) {
    PlacementRequest& request = node.request;
    if (request.sets != Sets::one_per_task ||
        request.picking != PlacementRequest::Picking::spread || request.map_by != Level::none ||
        node.tasks.size() < 2)
        return;
    const uint32_t cores = node.tasks[0].cores;
    for (const Level level : {Level::socket, Level::core, Level::hwthread})
        if (!request.bind_to && cores == 0 && node.tasks[0].allocated_cpus == 0 &&
            hardware.parts(level).size() == node.tasks.size())
            request.bind_to = level;
    const Level level = request.bind_level(cores);
    if (level == Level::none || level > Level::core)
        return;
    size_t room = 0;
    for (const CpuSet& socket : hardware.parts(Level::socket))
        room += hardware.touched(socket, level).size() / std::max(cores, 1U);
    if (room >= node.tasks.size())
        request.map_by = Level::socket;
}

Mapping map_tasks(const NodeTasks& node, const Hardware& hardware, GpuDealer& gpus) {
    switch (node.request.sets) {
    case Sets::counted:
        return map_to_counted_sets(node, hardware, gpus);
    case Sets::objects:
        return map_to_objects(node, hardware);
    case Sets::pinned:
        return map_to_pins(node, hardware);
    default:
        return map_one_per_task(node, hardware, gpus);
    }
}

// For the sets that were made without regard to GPUs. `cpus` are by local rank.
void claim_gpus_afterwards(const NodeTasks& node, const std::vector<CpuSet>& cpus,
                           GpuDealer& gpus) {
    const bool named = node.request.sets == Sets::pinned && wants_gpus(node.request);
    for (size_t task = 0; task < cpus.size(); ++task) {
        if (named)
            gpus.claim_pinned(task, pin_of(node, task));
        else
            gpus.serve_beside(gpus.claim_for_task(task), cpus[task]);
    }
}

// One place for each core.
std::string openmp_places(const CpuSet& cpus, const Hardware& hardware) {
    std::vector<std::string> places;
    for (const size_t core : hardware.touched(cpus, Level::core)) {
        const std::vector<unsigned> numbers =
            hardware.parts(Level::core)[core].within(cpus).numbers();
        std::string place = std::to_string(numbers[0]);
        if (numbers.size() > 1 && numbers.back() - numbers[0] + 1 == numbers.size())
            place += fmt::format(":{}", numbers.size());
        else
            for (size_t index = 1; index < numbers.size(); ++index)
                place += fmt::format(",{}", numbers[index]);
        places.push_back("{" + place + "}");
    }
    return join(places, ",");
}

Binding describe(const NodeTasks& node, const Hardware& hardware, const CpuSet& bound) {
    const bool confined = node.share && !node.share->cores.empty() && !node.request.stays_unbound;
    const CpuSet& cpus = bound.empty() && confined ? hardware.usable() : bound;
    Binding binding;
    binding.cpu_list = cpus.text();
    binding.core_list = hardware.logical_indexes(cpus, HWLOC_OBJ_CORE).text();
    if (hardware.is_this_machine()) {
        binding.cpus = cpus.numbers();
        if (node.request.memory != MemoryPolicy::inherited)
            binding.memory_nodes = hardware.memory_nodes(cpus.empty() ? hardware.usable() : cpus);
    }
    // An MPI assumes that ranks whose localities overlap share those cores.
    if (bound.empty())
        return binding;
    binding.cores = static_cast<uint32_t>(hardware.touched(bound, Level::core).size());
    binding.hwthreads = static_cast<uint32_t>(bound.size());
    binding.cpuset = "hwloc:" + binding.cpu_list;
    binding.locality = hardware.locality(bound);
    if (node.request.sets_openmp)
        binding.openmp_places = openmp_places(bound, hardware);
    return binding;
}

uint32_t cores_needed(const NodeTasks& node, const NodeCounts& whole) {
    const PlacementRequest& request = node.request;
    if (request.sets == Sets::counted)
        return request.set_size == even_share ? whole.cores : counted_sets(node) * request.set_size;
    // Pins and per-object counts refer to the whole node's objects, so the job needs the whole
    // node.
    if (request.sets == Sets::pinned || request.tasks_per_set > 0)
        return whole.cores;
    uint32_t cores = 0;
    for (const NodeTasks::Task& task : node.tasks)
        cores += request.cores_needed(task.cores);
    return cores;
}

uint32_t gpus_needed(const NodeTasks& node, const NodeCounts& whole) {
    const PlacementRequest& request = node.request;
    if (request.sets == Sets::counted && request.gpus_per_set != even_share)
        return counted_sets(node) * request.gpus_per_set;
    if (wants_gpus(request))
        return whole.gpus;
    uint32_t gpus = 0;
    for (size_t task = 0, in_app = 0; task < node.tasks.size(); ++task, ++in_app) {
        if (task > 0 && node.tasks[task].app != node.tasks[task - 1].app)
            in_app = 0;
        if (in_app % request.ranks_per_gpu == 0)
            gpus += node.tasks[task].gpus;
    }
    return gpus;
}

// Empty means all of the node's cores.
std::vector<uint32_t> cores_to_use(const NodeTasks& node, Topology& topology) {
    if (node.share || node.busy_cpus.empty())
        return node.share.value_or(Share()).cores;
    const Hardware hardware(topology.get());
    const std::vector<CpuSet>& cores = hardware.parts(Level::core);
    std::vector<uint32_t> idle;
    for (uint32_t core = 0; core < cores.size(); ++core)
        if (std::ranges::none_of(node.busy_cpus, [&](uint32_t cpu) {
                return hwloc_bitmap_isset(cores[core].get(), cpu) != 0;
            }))
            idle.push_back(core);
    const NodeCounts whole{static_cast<uint32_t>(cores.size())};
    return idle.size() >= cores_needed(node, whole) ? idle : std::vector<uint32_t>();
}

} // namespace

bool wants_gpus(const PlacementRequest& request) {
    return request.gpus_per_set > 0 || std::ranges::any_of(request.pins, [](const Pin& pin) {
               return pin.all_gpus || !pin.gpus.empty();
           });
}

std::vector<Binding> place(NodeTasks node, Topology& topology) {
    const Hardware hardware(topology.get(), cores_to_use(node, topology),
                            node.request.kernel_order);
    grant_allocated_cpus(node, hardware);
    deal_over_sockets(node, hardware);
    if (node.request.bind_count == even_share &&
        node.tasks.size() > hardware.parts(Level::core).size())
        node.request.bind_to = Level::hwthread;

    GpuDealer gpus(node, hardware, topology.get());
    const Mapping mapping = map_tasks(node, hardware, gpus);
    const std::vector<CpuSet> bound = bind_tasks(node, hardware, mapping);
    std::vector<CpuSet> by_rank;
    by_rank.reserve(bound.size());
    for (const size_t task : rank_tasks(node, hardware, mapping))
        by_rank.push_back(bound[task]);
    if (node.request.sets == Sets::objects || node.request.sets == Sets::pinned)
        claim_gpus_afterwards(node, by_rank, gpus);
    gpus.finish();

    std::vector<Binding> bindings;
    bindings.reserve(by_rank.size());
    for (size_t task = 0; task < by_rank.size(); ++task) {
        Binding& binding = bindings.emplace_back(describe(node, hardware, by_rank[task]));
        if (!node.tasks[task].gpu_binding.empty())
            binding.allocated_gpus = gpus.deal_by_rule(task, by_rank[task]);
        const GpuDealer::Given& given = gpus.given_to(task);
        if (node.request.names_gpus && !given.ids.empty()) {
            binding.gpu_variable = given.variable;
            binding.gpu_list = join(given.ids, ",");
        }
    }
    if (!bindings.empty())
        bindings[0].warning = node.warning;
    return bindings;
}

NodeCounts demand(const NodeTasks& node, const NodeCounts& whole) {
    return {cores_needed(node, whole), gpus_needed(node, whole)};
}

NodeCounts count_node(Topology& topology, const Environment& environment) {
    const VisibleGpus visible = GpuInventory(topology.get()).visible([&](std::string_view name) {
        return lookup(environment, name);
    });
    return {count_objects(topology, Level::core), static_cast<uint32_t>(visible.gpus.size())};
}

uint32_t count_objects(Topology& topology, Level level) {
    return static_cast<uint32_t>(Hardware(topology.get()).parts(level).size());
}

} // namespace jobshell
