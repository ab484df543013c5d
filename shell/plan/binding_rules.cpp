#include "shell/plan/binding_rules.hpp"

#include "shell/plan/intel_pinning.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jobshell {
namespace {

using Sets = PlacementRequest::Sets;
using Overload = PlacementRequest::Overload;

bool asks_for_cores(const CommandLine& command) {
    return std::ranges::any_of(command.apps,
                               [](const AppRequest& app) { return app.cores_per_task > 0; });
}

void follow_pins(PlacementRequest& request) {
    request.sets = Sets::pinned;
    request.bind_to = Level::hwthread;
    request.bind_count = 0;
}

// Only under its own name does mpirun bind tasks that nothing asks to have bound.
void follow_open_mpi(PlacementRequest& request, const CommandLine& command,
                     const RankLayout& layout) {
    const Level cpu = request.counts_hwthreads ? Level::hwthread : Level::core;
    const Level by_size = layout.host_of_rank.size() <= 2 ? cpu : Level::numa;
    const bool is_pattern = request.tasks_per_set > 0;
    const Level mapped = is_pattern ? Level::none : request.map_by;
    request.sets = Sets::objects;
    request.picking = PlacementRequest::Picking::least_used;
    request.bind_count = command.cpus_per_rank.value_or(1);
    if (!command.map_policy && !command.distribution.tasks_per_node)
        request.map_by = request.bind_count > 1 ? Level::numa : by_size;
    if (request.rank_by == Level::none &&
        (request.ranks_fill || command.distribution.order == Distribution::Order::by_object))
        request.rank_by = request.map_by;

    if (command.cpus_per_rank || asks_for_cores(command))
        request.bind_to = request.bind_to.value_or(cpu);
    if (request.bind_to) {
        if (request.oversubscribe && command.rules != Dialect::mpirun)
            request.overload = Overload::allow;
        return;
    }
    request.overload = request.oversubscribe ? Overload::allow : Overload::unbind;
    const bool binds = mapped != Level::none || is_pattern || command.rules == Dialect::mpirun;
    const bool is_crowded = layout.oversubscribed && command.rules == Dialect::mpirun;
    request.bind_to = !binds || is_crowded ? Level::none : mapped != Level::none ? mapped : by_size;
}

void follow_hydra(PlacementRequest& request, const CommandLine& command) {
    request.sets = Sets::objects;
    if (request.bind_count > 1 && !request.bind_to) // PALS's --depth
        request.bind_to = Level::core;
    request.bind_to = request.bind_to.value_or(asks_for_cores(command) ? Level::core : Level::none);
    if (request.map_by == Level::none) {
        request.map_by = *request.bind_to;
        request.set_size = request.map_by == Level::none ? 1 : request.bind_count;
    }
}

void follow_jsrun(PlacementRequest& request) {
    request.sets = Sets::counted;
    request.bind_to = request.bind_to.value_or(Level::core);
    if (request.bind_to == Level::core && request.bind_count > request.set_size)
        throw Error(fmt::format("--bind gives each task {} cores, but a resource set has {}",
                                request.bind_count, request.set_size));
}

PlacementRequest settled(const CommandLine& command, PlacementRequest request,
                         const RankLayout& layout) {
    const Dialect rules =
        command.binding_rules.value_or(asks_for_cores(command) ? Dialect::jobshell : command.rules);
    request.sets_openmp = rules == Dialect::jsrun;
    if (!request.pins.empty())
        follow_pins(request);
    else if (rules == Dialect::mpirun)
        follow_open_mpi(request, command, layout);
    else if (rules == Dialect::hydra)
        follow_hydra(request, command);
    else if (rules == Dialect::jsrun)
        follow_jsrun(request);
    return request;
}

bool states_binding(const CommandLine& command) {
    return command.bind_policy || command.binding_rules || asks_for_cores(command) ||
           command.placement.map_by != Level::none || command.rules == Dialect::jsrun;
}

// Hydra's binding= in a host file.
PlacementRequest placement_of(const Host& host, const RankLayout& layout) {
    CommandLine command;
    try {
        apply_mapping(command, "", "", host.binding);
    } catch (const Error& error) {
        throw Error(fmt::format("in the binding= of {}: {}", host.name, error.what()));
    }
    command.rules = Dialect::hydra;
    command.placement.memory = layout.placement.memory;
    command.placement.ranks_per_gpu = layout.placement.ranks_per_gpu;
    return settled(command, command.placement, layout);
}

} // namespace

void settle_placement(JobPlan& job, const CommandLine& command, const RankLayout& layout) {
    job.placement = layout.placement;
    if (states_binding(command) || !follow_intel_pinning(job, command))
        job.placement = settled(command, layout.placement, layout);
    if (command.bind_policy || command.rules == Dialect::jsrun)
        return;
    std::map<std::string_view, const Host*> with_binding;
    for (const Host& host : layout.hosts)
        if (!host.binding.empty())
            with_binding[host.name] = &host;
    for (NodeId node = 0; node < job.hosts.size(); ++node)
        if (const auto host = with_binding.find(job.hosts[node]); host != with_binding.end())
            job.node_placements[node] = placement_of(*host->second, layout);
}

} // namespace jobshell
