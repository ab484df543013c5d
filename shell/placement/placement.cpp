#include "shell/placement/placement.hpp"

#include "shell/placement/cpu_pool.hpp"
#include "shell/placement/gpus.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

namespace jobshell {
namespace {

// What is counted out to tasks.
Level unit_level(const PlacementRequest& request) {
    const bool threads = request.map_by == Level::hwthread ||
                         (request.bind_to == Level::hwthread && request.map_by != Level::core);
    return threads ? Level::hwthread : Level::core;
}

// The sockets or NUMA nodes that tasks go to in turn; none if they fill the node from its start.
Level spread_level(const PlacementRequest& request) {
    const Level level =
        request.map_by != Level::none ? request.map_by : request.bind_to.value_or(Level::none);
    return level > Level::core ? level : Level::none;
}

bool wants_gpus(const NodeTasks& node) {
    return std::ranges::any_of(node.tasks, [](const auto& task) { return task.gpus > 0; });
}

CpuPool make_pool(const NodeTasks& node, const Hardware& hardware) {
    const Level spread = spread_level(node.request);
    const Level filled = wants_gpus(node) ? Level::numa : Level::socket;
    return {hardware, unit_level(node.request), spread != Level::none ? spread : filled,
            spread != Level::none};
}

struct Task {
    const NodeTasks::Task* app = nullptr;
    CpuSet cpus; // empty if unbound
    VisibleGpus visible;
    std::vector<std::string> gpus;
};

// Places the tasks of one node.
class Placer {
public:
    Placer(const NodeTasks& node, hwloc_topology_t topology)
        : node_(node), topology_(topology), hardware_(topology, node.share.value_or(Share()).cores),
          pool_(make_pool(node, hardware_)) {
        for (const NodeTasks::Task& task : node.tasks)
            tasks_.push_back({&task, {}, {}, {}});
    }

    std::vector<Binding> place() {
        if (wants_gpus(node_))
            find_visible_gpus();
        // Every task gets the GPUs beside it before any takes one from further away.
        for (Task& task : tasks_) {
            give_cpus(task);
            give_gpus(task, task.cpus.empty() ? hardware_.usable() : task.cpus);
        }
        for (Task& task : tasks_)
            if (missing_gpus(task) > 0)
                give_gpus(task, hardware_.widened(task.cpus, Level::socket));
        for (Task& task : tasks_) {
            give_gpus(task, std::nullopt);
            if (missing_gpus(task) > 0)
                refuse_gpus(task);
        }
        return bindings();
    }

private:
    static size_t missing_gpus(const Task& task) { return task.app->gpus - task.gpus.size(); }

    void find_visible_gpus() {
        const GpuInventory inventory(topology_);
        for (Task& task : tasks_) {
            task.visible = inventory.visible(task.app->lookup);
            if (!node_.share)
                continue;
            const auto all = std::exchange(task.visible.gpus, {});
            for (const uint32_t index : node_.share->gpus)
                if (index < all.size())
                    task.visible.gpus.push_back(all[index]);
        }
    }

    void give_cpus(Task& task) {
        const Level level = node_.request.bind_level(task.app->cores);
        if (level == Level::none)
            return;
        const uint32_t count = std::max(task.app->cores, 1U);
        const auto has_gpus = [&](const CpuSet& domain) {
            return free_gpus(task, domain).size() >= missing_gpus(task);
        };
        auto units = pool_.take(count, has_gpus);
        const bool shares_anyway = level > unit_level(node_.request) && task.app->cores == 0;
        if (units.empty() && (shares_anyway || node_.request.oversubscribe)) {
            pool_.refill();
            units = pool_.take(count, has_gpus);
        }
        if (units.empty())
            refuse_cpus();
        for (CpuSet& unit : units) {
            if (level == Level::hwthread)
                hwloc_bitmap_singlify(unit.get());
            task.cpus.add(unit.get());
        }
        task.cpus = hardware_.widened(task.cpus, level);
    }

    std::vector<std::string> free_gpus(const Task& task, const std::optional<CpuSet>& near) const {
        std::vector<std::string> ids;
        for (const auto& gpu : task.visible.gpus)
            if (!taken_gpus_.contains({task.visible.variable, gpu.id}) &&
                (!near || near->overlaps(gpu.near_cpus.get())))
                ids.push_back(gpu.id);
        return ids;
    }

    void give_gpus(Task& task, const std::optional<CpuSet>& near) {
        for (const std::string& id : free_gpus(task, near))
            if (missing_gpus(task) > 0 && taken_gpus_.emplace(task.visible.variable, id).second)
                task.gpus.push_back(id);
    }

    [[noreturn]] void refuse_cpus() const {
        uint64_t needed = 0;
        for (const Task& task : tasks_)
            if (node_.request.bind_level(task.app->cores) != Level::none)
                needed += std::max(task.app->cores, 1U);
        const Level unit = unit_level(node_.request);
        std::string message = fmt::format(
            "cannot bind the tasks on {}: they need {} {}s, and jobshell may use {} (CPUs {})",
            node_.host, needed, level_name(unit), hardware_.parts(unit).size(),
            hardware_.usable().text());
        if (needed <= hardware_.parts(unit).size()) {
            std::vector<std::string> sizes;
            for (const size_t size : pool_.domain_sizes())
                sizes.push_back(std::to_string(size));
            message += fmt::format(", but each task must fit in one {}, and those have {}",
                                   level_name(spread_level(node_.request)), join(sizes, ", "));
        }
        throw Error(message);
    }

    [[noreturn]] void refuse_gpus(const Task& unserved) const {
        const VisibleGpus& visible = unserved.visible;
        uint64_t needed = 0;
        for (const Task& task : tasks_)
            needed += task.app->gpus;
        throw Error(fmt::format(
            "cannot give GPUs to the tasks on {}: they need {}, and {} {}", node_.host, needed,
            visible.inherited ? visible.variable + " lists" : "the node has", visible.gpus.size()));
    }

    Binding describe(const CpuSet& cpus) const {
        return {{}, "", "hwloc:" + cpus.text(), hardware_.locality(cpus), "", ""};
    }

    std::vector<Binding> bindings() const {
        const Binding unbound = describe(hardware_.usable());
        std::vector<Binding> result;
        result.reserve(tasks_.size());
        for (const Task& task : tasks_) {
            Binding& binding =
                result.emplace_back(task.cpus.empty() ? unbound : describe(task.cpus));
            const bool confined = node_.share && !node_.share->cores.empty();
            const CpuSet& cpus = task.cpus.empty() && confined ? hardware_.usable() : task.cpus;
            binding.cpu_list = cpus.text();
            if (hwloc_topology_is_thissystem(topology_) != 0) {
                binding.cpus = cpus.numbers();
                if (node_.request.memory != MemoryPolicy::inherited)
                    binding.memory_nodes =
                        hardware_.memory_nodes(cpus.empty() ? hardware_.usable() : cpus);
            }
            binding.gpu_variable = task.gpus.empty() ? "" : task.visible.variable;
            binding.gpu_list = join(task.gpus, ",");
        }
        return result;
    }

    const NodeTasks& node_;
    hwloc_topology_t topology_;
    Hardware hardware_;
    CpuPool pool_;
    std::vector<Task> tasks_;
    std::set<std::pair<std::string, std::string>> taken_gpus_; // variable and id
};

} // namespace

std::vector<Binding> place(const NodeTasks& node, Topology& topology) {
    return Placer(node, topology.get()).place();
}

NodeCounts demand(const NodeTasks& node, const NodeCounts&) {
    NodeCounts counts;
    for (const NodeTasks::Task& task : node.tasks) {
        counts.cores += std::max(task.cores, 1U);
        counts.gpus += task.gpus;
    }
    return counts;
}

NodeCounts count_node(Topology& topology, const Environment& environment) {
    const VisibleGpus visible = GpuInventory(topology.get()).visible([&](std::string_view name) {
        return lookup(environment, name);
    });
    return {static_cast<uint32_t>(Hardware(topology.get()).parts(Level::core).size()),
            static_cast<uint32_t>(visible.gpus.size())};
}

} // namespace jobshell
