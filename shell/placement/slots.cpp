#include "shell/placement/slots.hpp"

#include "shell/placement/node_placement.hpp"

namespace jobshell {
namespace {

uint32_t left_of(uint32_t whole, uint32_t used) {
    return whole - std::min(whole, used);
}

std::vector<uint32_t> lowest(const std::set<uint32_t>& free, size_t count) {
    std::vector<uint32_t> taken(std::min(count, free.size()));
    std::copy_n(free.begin(), taken.size(), taken.begin());
    return taken;
}

} // namespace

Slots::Slots(const Resources& resources) : resources_(resources), nodes_(resources.hosts.size()) {
    for (size_t index = 0; index < nodes_.size(); ++index)
        index_of_[resources.hosts[index].name] = index;
}

void Slots::add_host(const Host& host) {
    if (!index_of_.try_emplace(host.name, nodes_.size()).second)
        return;
    resources_.hosts.push_back(host);
    nodes_.emplace_back();
}

void Slots::set_hardware(const std::string& host, NodeCounts hardware) {
    Node& node = nodes_[index_of_.at(host)];
    node.hardware = hardware;
    for (uint32_t core = 0; core < hardware.cores; ++core)
        node.free_cores.insert(core);
    for (uint32_t gpu = 0; gpu < hardware.gpus; ++gpu)
        node.free_gpus.insert(gpu);
}

void Slots::lose(const std::string& host) {
    if (const auto index = index_of_.find(host); index != index_of_.end())
        nodes_[index->second].is_lost = true;
}

// Zero where there are too few cores to give each slot its own.
uint32_t Slots::cores_per_slot(size_t index) const {
    return nodes_[index].hardware.value_or(NodeCounts()).cores /
           std::max(resources_.hosts[index].slots, 1U);
}

uint32_t Slots::free_slots(size_t index) const {
    const Node& node = nodes_[index];
    const uint32_t slots = node.is_lost ? 0 : left_of(resources_.hosts[index].slots, node.tasks);
    const uint32_t cores = cores_per_slot(index);
    return cores > 0 ? std::min<uint32_t>(slots, node.free_cores.size() / cores) : slots;
}

Resources Slots::whole() const {
    Resources whole = resources_;
    whole.is_shared = true;
    for (size_t index = 0; index < nodes_.size(); ++index) {
        Host& host = whole.hosts[index];
        const Node& node = nodes_[index];
        if (node.is_lost)
            host.limit = host.slots = 0;
        if (node.hardware && cores_per_slot(index) > 0)
            host.cores = node.hardware->cores;
        if (node.hardware)
            host.gpus = node.hardware->gpus;
    }
    return whole;
}

Resources Slots::free() const {
    Resources free = whole();
    for (size_t index = 0; index < nodes_.size(); ++index) {
        Host& host = free.hosts[index];
        host.limit = host.slots = free_slots(index);
        if (cores_per_slot(index) > 0)
            host.cores = nodes_[index].free_cores.size();
        if (nodes_[index].hardware)
            host.gpus = nodes_[index].free_gpus.size();
    }
    return free;
}

Resources Slots::overfull(bool lifts_limits) const {
    Resources overfull = free();
    for (size_t index = 0; index < nodes_.size(); ++index) {
        const Host& stated = resources_.hosts[index];
        Host& host = overfull.hosts[index];
        if (nodes_[index].is_lost)
            continue;
        host.slots = std::max(host.slots, std::min(stated.slots, 1U));
        host.limit = lifts_limits ? std::nullopt : stated.limit;
        if (lifts_limits)
            host.cores.reset();
        if (host.limit)
            host.limit = left_of(*host.limit, nodes_[index].tasks);
    }
    return overfull;
}

// Where slots outnumber cores, tasks are meant to share cores, so a job that needs only one core
// per task does not wait for cores.
NodeCounts Slots::needs(const JobPlan& plan, NodeId node, size_t index) const {
    NodeCounts counts = demand_on(plan, node, nodes_[index].hardware.value_or(NodeCounts()));
    if (cores_per_slot(index) == 0 && counts.cores <= plan.layout.count_on(node))
        counts.cores = 0;
    return counts;
}

// A job that oversubscribes a host needs the whole host.
bool Slots::has_room(const JobPlan& plan) const {
    for (NodeId id = 0; id < plan.hosts.size(); ++id) {
        const size_t index = index_of_.at(plan.hosts[id]);
        const Node& node = nodes_[index];
        if (node.is_lost ||
            std::min(plan.layout.count_on(id), resources_.hosts[index].slots) > free_slots(index))
            return false;
        if (!node.hardware)
            continue;
        const NodeCounts wanted = needs(plan, id, index);
        if (std::min(wanted.cores, node.hardware->cores) > node.free_cores.size() ||
            std::min(wanted.gpus, node.hardware->gpus) > node.free_gpus.size())
            return false;
    }
    return true;
}

std::vector<Holding> Slots::take(JobPlan& plan) {
    const std::vector<uint32_t> counts = plan.layout.counts(plan.hosts.size());
    std::vector<Holding> holdings;
    for (NodeId id = 0; id < plan.hosts.size(); ++id) {
        const size_t index = index_of_.at(plan.hosts[id]);
        Holding& holding = holdings.emplace_back(Holding{index, counts[id]});
        if (const Node& node = nodes_[index]; node.hardware) {
            const NodeCounts wanted = needs(plan, id, index);
            const uint32_t cores =
                std::max(wanted.cores, counts[id] * std::max(cores_per_slot(index), 1U));
            // If too few cores are free, leave the job unconfined rather than crowd it onto them.
            if (cores <= node.free_cores.size() ||
                (wanted.cores > 0 && (wanted.cores <= node.free_cores.size() || node.tasks == 0)))
                holding.share.cores = lowest(node.free_cores, cores);
            holding.share.gpus = lowest(node.free_gpus, wanted.gpus);
            plan.shares.resize(plan.hosts.size());
            plan.shares[id] = holding.share;
        }
        occupy(holding);
    }
    return holdings;
}

void Slots::occupy(const Holding& holding) {
    Node& node = nodes_[holding.host];
    node.tasks += holding.tasks;
    for (const uint32_t core : holding.share.cores)
        node.free_cores.erase(core);
    for (const uint32_t gpu : holding.share.gpus)
        node.free_gpus.erase(gpu);
}

void Slots::give_back(const Holding& holding) {
    Node& node = nodes_[holding.host];
    node.tasks -= holding.tasks;
    node.free_cores.insert(holding.share.cores.begin(), holding.share.cores.end());
    node.free_gpus.insert(holding.share.gpus.begin(), holding.share.gpus.end());
}

uint32_t Slots::most_tasks_on(const std::string& host) const {
    const size_t index = index_of_.at(host);
    return std::max(nodes_[index].tasks,
                    nodes_[index].hardware ? resources_.hosts[index].slots : 0);
}

uint64_t Slots::count_free() const {
    uint64_t slots = 0;
    for (size_t index = 0; index < nodes_.size(); ++index)
        slots += free_slots(index);
    return slots;
}

uint64_t Slots::total() const {
    uint64_t slots = 0;
    for (const Host& host : resources_.hosts)
        slots += host.slots;
    return slots;
}

} // namespace jobshell
