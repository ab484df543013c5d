#include "shell/plan/binding_rules.hpp"

#include <fmt/core.h>

namespace jobshell {
namespace {

using Sets = PlacementRequest::Sets;
using Overload = PlacementRequest::Overload;

bool asks_for_cores(const JobRequest& job) {
    return std::ranges::any_of(job.apps,
                               [](const AppRequest& app) { return app.cores_per_task > 0; });
}

// Tasks are bound by default only if Open MPI's style is the launcher's usual one.
void follow_open_mpi(JobRequest& job, const StatedPolicies& stated, bool is_usual) {
    PlacementRequest& request = job.placement;
    const bool is_pattern = request.tasks_per_set > 0 || !request.near_device.empty();
    const Level mapped = is_pattern ? Level::none : request.map_by;
    request.sets = Sets::objects;
    request.picking = PlacementRequest::Picking::least_used;
    request.bind_count = stated.cpus_per_rank.value_or(1);
    job.binding.maps_by_size = !stated.map_by && !job.mapping.distribution.tasks_per_node;

    if (!request.bind_to && (stated.cpus_per_rank || asks_for_cores(job)))
        request.bind_to = request.counts_hwthreads ? Level::hwthread : Level::core;
    if (request.bind_to) {
        if (request.oversubscribe && !is_usual)
            request.overload = Overload::allow;
        return;
    }
    request.overload = request.oversubscribe ? Overload::allow : Overload::unbind;
    request.bind_to = mapped;
    job.binding.binds_by_size = mapped == Level::none && (is_pattern || is_usual);
    job.binding.unbinds_if_oversubscribed = is_usual;
}

void follow_hydra(JobRequest& job) {
    PlacementRequest& request = job.placement;
    request.sets = Sets::objects;
    if (!request.bind_to) // a count without a level is PALS's --depth
        request.bind_to = request.bind_count > 1 || asks_for_cores(job) ? Level::core : Level::none;
    if (request.map_by == Level::none || request.kernel_order) { // rr ignores -map-by
        request.map_by = *request.bind_to;
        request.set_size = request.map_by == Level::none ? 1 : request.bind_count;
    }
}

void follow_resource_sets(PlacementRequest& request) {
    request.sets = Sets::counted;
    request.bind_to = request.bind_to.value_or(Level::core);
    if (request.bind_to == Level::core && request.bind_count > request.set_size)
        throw Error(fmt::format("--bind gives each task {} cores, but a resource set has {}",
                                request.bind_count, request.set_size));
}

} // namespace

void settle_binding(JobRequest& job, const StatedPolicies& stated,
                    std::optional<BindingStyle> usual) {
    using IntelPinning = BindingDefaults::IntelPinning;
    PlacementRequest& request = job.placement;
    const bool in_sets = stated.style == BindingStyle::resource_sets;
    if (!stated.bind_to && !stated.style && !asks_for_cores(job) && request.map_by == Level::none)
        job.binding.intel_pinning =
            usual == BindingStyle::hydra ? IntelPinning::always : IntelPinning::for_intel_mpi;
    job.binding.takes_hosts_binding = !stated.bind_to && !in_sets;
    job.mapping.keeps_allocations_order &= !stated.map_by;
    const auto style = stated.style || asks_for_cores(job) ? stated.style : usual;
    request.counts_hwthreads |=
        style == BindingStyle::open_mpi && request.bind_to == Level::hwthread;
    if (request.counts_hwthreads)
        job.mapping.rules.core_slots = MappingRules::CoreSlots::bare_in_file;
    request.stays_unbound = stated.bind_to == "none";
    request.sets_openmp = in_sets;

    if (!request.pins.empty())
        follow_pins(request);
    else if (style == BindingStyle::open_mpi)
        follow_open_mpi(job, stated, usual == style);
    else if (style == BindingStyle::hydra)
        follow_hydra(job);
    else if (in_sets)
        follow_resource_sets(request);
}

PlacementRequest without_binding(const PlacementRequest& placement) {
    return {.oversubscribe = placement.oversubscribe,
            .ranks_per_gpu = placement.ranks_per_gpu,
            .names_gpus = placement.names_gpus,
            .memory = placement.memory};
}

void follow_pins(PlacementRequest& request) {
    request.sets = Sets::pinned;
    request.bind_to = Level::hwthread;
    request.bind_count = 0;
}

PlacementRequest placement_of(const Host& host, const PlacementRequest& jobs) {
    JobRequest job{.placement = without_binding(jobs)};
    StatedPolicies stated;
    try {
        policies::bind_to({{"--bind-to", host.binding}, job, stated});
    } catch (const Error& error) {
        throw Error(fmt::format("in the binding= of {}: {}", host.name, error.what()));
    }
    settle_binding(job, stated, BindingStyle::hydra);
    return job.placement;
}

} // namespace jobshell
