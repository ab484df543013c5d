#include "shell/placement/gpu_dealer.hpp"

#include "support/error.hpp"
#include "support/text.hpp"

#include <fmt/core.h>

#include <numeric>
#include <set>
#include <utility>

namespace jobshell {

GpuDealer::GpuDealer(const NodeTasks& node, const Hardware& hardware, hwloc_topology_t topology)
    : node_(node), hardware_(hardware) {
    if (std::ranges::any_of(node.tasks, [](const NodeTasks::Task& task) {
            return task.lookup || !task.gpu_binding.empty();
        }))
        inventory_.emplace(topology);
}

GpuDealer::Claim& GpuDealer::add_claim(size_t task, size_t wanted) {
    Claim& claim = claims_.emplace_back();
    claim.first_task = task;
    claim.wanted = wanted;
    if (!has_claims_to_serve() || wanted == 0)
        return claim;
    claim.visible = inventory_->visible(node_.tasks[task].lookup);
    claim.given.variable = claim.visible.variable;
    if (node_.share) {
        const auto all = std::exchange(claim.visible.gpus, {});
        std::set<size_t> indexes;
        for (const uint32_t index : node_.share->gpus)
            indexes.insert(node_.share->is_guess && !all.empty() ? index % all.size() : index);
        for (const size_t index : indexes)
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
        if (index < claim.visible.gpus.size())
            claim.given.ids.push_back(claim.visible.gpus[index].id);
        else
            node_.note_missing(node_.request.missing_gpus, shortage(claim, index + 1));
    }
    claim.wanted = claim.given.ids.size();
}

std::vector<const VisibleGpus::Gpu*> GpuDealer::free_gpus(const Claim& claim,
                                                          const CpuSet* near) const {
    std::vector<const VisibleGpus::Gpu*> gpus;
    for (const VisibleGpus::Gpu& gpu : claim.visible.gpus)
        if (!users_.contains({claim.visible.variable, gpu.id}) &&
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
        if (claim.missing() == 0 ||
            !users_.try_emplace({claim.visible.variable, gpu->id}, 1).second)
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
            throw shortage(claim, needed);
    }
}

// Returns positions in `visible`.
std::vector<size_t> GpuDealer::choose(const GpuRule& rule, const VisibleGpus& visible, size_t task,
                                      const CpuSet& cpus) {
    std::vector<size_t> positions(visible.gpus.size());
    std::iota(positions.begin(), positions.end(), 0);
    const auto is_far = [&](size_t gpu) {
        return !cpus.overlaps(visible.gpus[gpu].near_cpus.get());
    };
    if (rule.kind == GpuRule::Kind::masks) {
        std::erase_if(positions, [&](size_t gpu) {
            const uint64_t number = parse_unsigned(visible.gpus[gpu].id).value_or(gpu);
            return number >= 64 || (rule.masks[task % rule.masks.size()] >> number & 1) == 0;
        });
        return positions.empty() ? std::vector<size_t>{0} : positions; // as under srun
    }
    if (rule.kind == GpuRule::Kind::closest) {
        if (!std::ranges::all_of(positions, is_far))
            std::erase_if(positions, is_far);
        return positions;
    }
    // No GPU gets more than its share of tasks until every GPU has its share.
    const bool is_shared = rule.kind == GpuRule::Kind::single;
    std::ranges::stable_sort(positions, {}, [&](size_t gpu) {
        const uint64_t users = users_[{visible.variable, visible.gpus[gpu].id}];
        return std::pair(users / (is_shared ? rule.count : 1), is_far(gpu));
    });
    positions.resize(std::min<size_t>(positions.size(), is_shared ? 1 : rule.count));
    std::ranges::sort(positions);
    return positions;
}

Environment GpuDealer::deal_by_rule(size_t task, const CpuSet& cpus) {
    const auto inherited = [&](std::string_view name) { return lookup(node_.inherited, name); };
    const VisibleGpus visible = inventory_->visible(inherited);
    if (visible.gpus.empty())
        return {};
    const GpuRule rule = parse_gpu_rule(node_.tasks[task].gpu_binding);
    const std::vector<size_t> positions = choose(rule, visible, task, cpus);
    bool is_short = positions.size() < rule.count;
    for (const size_t gpu : positions)
        is_short |= ++users_[{visible.variable, visible.gpus[gpu].id}] > 1;
    if (rule.kind == GpuRule::Kind::per_task && is_short && !node_.request.oversubscribe)
        throw Error(
            fmt::format("cannot give each task {} of the job's GPUs: this node has only {}; "
                        "--oversubscribe lets tasks share them",
                        rule.count, visible.gpus.size()));

    std::vector<std::string> all_ids;
    all_ids.reserve(visible.gpus.size());
    for (const VisibleGpus::Gpu& gpu : visible.gpus)
        all_ids.push_back(gpu.id);
    // Slurm sets all of these variables alike, unless the site configures the GPUs' vendor.
    Environment lists;
    for (const std::string name :
         {"CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "HIP_VISIBLE_DEVICES",
          "ROCR_VISIBLE_DEVICES", "SLURM_STEP_GPUS", "ZE_AFFINITY_MASK"}) {
        const auto ids =
            name == visible.variable ? all_ids : split(inherited(name).value_or(""), ',');
        if (ids.size() != visible.gpus.size())
            continue;
        // AMD's runtime reads the other lists as positions in ROCR's.
        const bool is_relative = inventory_->has_amd() && name != "ROCR_VISIBLE_DEVICES" &&
                                 name != "SLURM_STEP_GPUS" && inherited("ROCR_VISIBLE_DEVICES");
        std::vector<std::string> kept;
        kept.reserve(positions.size());
        for (const size_t position : positions)
            kept.push_back(is_relative ? std::to_string(kept.size()) : ids[position]);
        lists[name] = join(kept, ",");
    }
    return lists;
}

Error GpuDealer::shortage(const Claim& claim, uint64_t needed) const {
    const VisibleGpus& visible = claim.visible;
    return Error(fmt::format(
        "cannot give GPUs to the tasks on {}: they need {}, and {} {}", node_.host, needed,
        visible.inherited ? visible.variable + " lists" : "the node has", visible.gpus.size()));
}

} // namespace jobshell
