#include "shell/placement/gpu_dealer.hpp"

#include "support/error.hpp"

#include <fmt/core.h>

#include <utility>

namespace jobshell {

GpuDealer::GpuDealer(const NodeTasks& node, const Hardware& hardware, hwloc_topology_t topology)
    : node_(node), hardware_(hardware) {
    if (!node.tasks.empty() && node.tasks[0].lookup)
        inventory_.emplace(topology);
}

GpuDealer::Claim& GpuDealer::add_claim(size_t task, size_t wanted) {
    Claim& claim = claims_.emplace_back();
    claim.first_task = task;
    claim.wanted = wanted;
    if (!inventory_ || wanted == 0)
        return claim;
    claim.visible = inventory_->visible(node_.tasks[task].lookup);
    claim.given.variable = claim.visible.variable;
    if (node_.share) {
        const auto all = std::exchange(claim.visible.gpus, {});
        for (const uint32_t index : node_.share->gpus)
            if (index < all.size())
                claim.visible.gpus.push_back(all[index]);
    }
    return claim;
}

size_t GpuDealer::claim_for_task(size_t task) {
    const bool joins = !claims_.empty() &&
                       task - claims_.back().first_task < node_.request.ranks_per_gpu &&
                       node_.tasks[task].app == node_.tasks[claims_.back().first_task].app;
    if (!joins)
        add_claim(task, node_.tasks[task].gpus);
    return claim_of_task_.emplace_back(claims_.size() - 1);
}

void GpuDealer::claim_for_sets(const std::vector<size_t>& set_of_task, uint32_t sets) {
    claim_of_task_ = set_of_task;
    for (size_t task = 0; task < set_of_task.size(); ++task) {
        if (set_of_task[task] < claims_.size())
            continue;
        Claim& claim = add_claim(task, node_.request.gpus_per_set);
        if (claim.wanted == even_share)
            claim.wanted = claim.visible.gpus.size() / sets;
    }
}

void GpuDealer::claim_pinned(size_t task, const Pin& pin) {
    claim_of_task_.push_back(claims_.size());
    Claim& claim = add_claim(task, pin.all_gpus ? even_share : pin.gpus.size());
    for (size_t index = 0; pin.all_gpus && index < claim.visible.gpus.size(); ++index)
        claim.given.ids.push_back(claim.visible.gpus[index].id);
    for (const uint32_t index : pin.gpus) {
        if (index >= claim.visible.gpus.size())
            refuse(claim, index + 1);
        claim.given.ids.push_back(claim.visible.gpus[index].id);
    }
    claim.wanted = claim.given.ids.size();
}

std::vector<const VisibleGpus::Gpu*> GpuDealer::free_gpus(const Claim& claim,
                                                          const CpuSet* near) const {
    std::vector<const VisibleGpus::Gpu*> gpus;
    for (const VisibleGpus::Gpu& gpu : claim.visible.gpus)
        if (!taken_.contains({claim.visible.variable, gpu.id}) &&
            (near == nullptr || near->overlaps(gpu.near_cpus.get())))
            gpus.push_back(&gpu);
    return gpus;
}

bool GpuDealer::suits(size_t claim, const CpuSet& domain) const {
    const Claim& own = claims_[claim];
    if (!own.beside_gpus.empty())
        return own.beside_gpus.overlaps(domain.get());
    return free_gpus(own, &domain).size() >= own.missing();
}

void GpuDealer::serve(Claim& claim, const CpuSet* near) {
    for (const VisibleGpus::Gpu* gpu : free_gpus(claim, near)) {
        if (claim.missing() == 0 || !taken_.emplace(claim.visible.variable, gpu->id).second)
            continue;
        claim.given.ids.push_back(gpu->id);
        claim.beside_gpus.add(gpu->near_cpus.get());
    }
}

void GpuDealer::serve_beside(size_t claim, const CpuSet& cpus) {
    claims_[claim].cpus.add(cpus.get());
    serve(claims_[claim], cpus.empty() ? &hardware_.usable() : &cpus);
}

void GpuDealer::finish() {
    uint64_t needed = 0;
    for (Claim& claim : claims_) {
        needed += claim.wanted;
        if (claim.missing() > 0) {
            const CpuSet sockets = hardware_.widened(claim.cpus, Level::socket);
            serve(claim, &sockets);
        }
    }
    for (Claim& claim : claims_) {
        serve(claim, nullptr);
        if (claim.missing() > 0)
            refuse(claim, needed);
    }
}

void GpuDealer::refuse(const Claim& claim, uint64_t needed) const {
    const VisibleGpus& visible = claim.visible;
    throw Error(fmt::format(
        "cannot give GPUs to the tasks on {}: they need {}, and {} {}", node_.host, needed,
        visible.inherited ? visible.variable + " lists" : "the node has", visible.gpus.size()));
}

} // namespace jobshell
