#include "shell/placement/placement.hpp"

#include "shell/placement/cpu_pool.hpp"
#include "shell/placement/gpus.hpp"
#include "support/error.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace jobshell {
namespace {

Level bind_level(const PlacementRequest& request, const App& app) {
    return request.bind_to.value_or(app.cores_per_task > 0 ? Level::core : request.map_by);
}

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

CpuPool make_pool(const JobPlan& plan, const Hardware& hardware) {
    const Level spread = spread_level(plan.placement);
    const Level filled = wants_gpus(plan) ? Level::numa : Level::socket;
    return {hardware, unit_level(plan.placement), spread != Level::none ? spread : filled,
            spread != Level::none};
}

struct Task {
    const App* app = nullptr;
    CpuSet cpus; // empty if unbound
    VisibleGpus visible;
    std::vector<std::string> gpus;
};

// Places the tasks of one node.
class Placer {
public:
    Placer(const JobPlan& plan, NodeId node, hwloc_topology_t topology)
        : plan_(plan), node_(node), topology_(topology), hardware_(topology),
          pool_(make_pool(plan, hardware_)) {
        for (const Rank rank : plan.layout.ranks_on(node))
            tasks_.push_back({&plan.apps[plan.app_of(rank)], {}, {}, {}});
    }

    std::vector<Binding> place(const Environment& inherited) {
        if (wants_gpus(plan_))
            find_visible_gpus(inherited);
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
    static size_t missing_gpus(const Task& task) {
        return task.app->gpus_per_task - task.gpus.size();
    }

    void find_visible_gpus(const Environment& inherited) {
        const GpuInventory inventory(topology_);
        std::vector<AppEnvironment> environments;
        environments.reserve(plan_.apps.size());
        for (const App& app : plan_.apps)
            environments.emplace_back(inherited, app.edits);
        size_t index = 0;
        for (const Rank rank : plan_.layout.ranks_on(node_)) {
            const TaskFacts facts = plan_.facts_of(rank);
            tasks_[index++].visible = inventory.visible(
                [&](std::string_view name) { return environments[facts.app].lookup(facts, name); });
        }
    }

    void give_cpus(Task& task) {
        const Level level = bind_level(plan_.placement, *task.app);
        if (level == Level::none)
            return;
        const uint32_t count = std::max(task.app->cores_per_task, 1U);
        const auto has_gpus = [&](const CpuSet& domain) {
            return free_gpus(task, domain).size() >= missing_gpus(task);
        };
        auto units = pool_.take(count, has_gpus);
        const bool shares_anyway =
            level > unit_level(plan_.placement) && task.app->cores_per_task == 0;
        if (units.empty() && (shares_anyway || plan_.placement.oversubscribe)) {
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
            if (bind_level(plan_.placement, *task.app) != Level::none)
                needed += std::max(task.app->cores_per_task, 1U);
        const Level unit = unit_level(plan_.placement);
        std::string message = fmt::format(
            "cannot bind the tasks on {}: they need {} {}s, and jobshell may use {} (CPUs {})",
            plan_.hosts[node_], needed, level_name(unit), hardware_.parts(unit).size(),
            hardware_.usable().text());
        if (needed <= hardware_.parts(unit).size()) {
            std::vector<std::string> sizes;
            for (const size_t size : pool_.domain_sizes())
                sizes.push_back(std::to_string(size));
            message += fmt::format(", but each task must fit in one {}, and those have {}",
                                   level_name(spread_level(plan_.placement)), join(sizes, ", "));
        }
        throw Error(message);
    }

    [[noreturn]] void refuse_gpus(const Task& unserved) const {
        const VisibleGpus& visible = unserved.visible;
        uint64_t needed = 0;
        for (const Task& task : tasks_)
            needed += task.app->gpus_per_task;
        throw Error(fmt::format("cannot give GPUs to the tasks on {}: they need {}, and {} {}",
                                plan_.hosts[node_], needed,
                                visible.inherited ? visible.variable + " lists" : "the node has",
                                visible.gpus.size()));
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
            binding.cpu_list = task.cpus.text();
            if (hwloc_topology_is_thissystem(topology_) != 0)
                binding.cpus = task.cpus.numbers();
            binding.gpu_variable = task.gpus.empty() ? "" : task.visible.variable;
            binding.gpu_list = join(task.gpus, ",");
        }
        return result;
    }

    const JobPlan& plan_;
    NodeId node_;
    hwloc_topology_t topology_;
    Hardware hardware_;
    CpuPool pool_;
    std::vector<Task> tasks_;
    std::set<std::pair<std::string, std::string>> taken_gpus_; // variable and id
};

} // namespace

bool wants_gpus(const JobPlan& plan) {
    return std::any_of(plan.apps.begin(), plan.apps.end(),
                       [](const App& app) { return app.gpus_per_task > 0; });
}

bool wants_placement(const JobPlan& plan) {
    return wants_gpus(plan) || std::any_of(plan.apps.begin(), plan.apps.end(), [&](const App& app) {
               return bind_level(plan.placement, app) != Level::none;
           });
}

std::vector<Binding> place(const JobPlan& plan, NodeId node, Topology& topology,
                           const Environment& inherited) {
    return Placer(plan, node, topology.get()).place(inherited);
}

} // namespace jobshell
