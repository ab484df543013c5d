#include "shell/placement/node_placement.hpp"

#include <algorithm>

namespace jobshell {
namespace {

NodeTasks tasks_on(const JobPlan& plan, NodeId node) {
    NodeTasks tasks;
    tasks.host = plan.hosts.at(node);
    const auto own = plan.node_placements.find(node);
    tasks.request = own != plan.node_placements.end() ? own->second : plan.placement;
    if (!plan.shares.empty())
        tasks.share = plan.shares.at(node);
    for (const Rank rank : plan.layout.ranks_on(node)) {
        const App& app = plan.apps[plan.app_of(rank)];
        tasks.tasks.push_back({rank, plan.app_of(rank), app.cores_per_task, app.gpus_per_task,
                               app.allocated_cpus, app.gpu_binding});
    }
    return tasks;
}

bool asks_for_gpus(const JobPlan& plan) {
    return wants_gpus(plan.placement) ||
           std::ranges::any_of(plan.apps, [](const App& app) { return app.gpus_per_task > 0; });
}

} // namespace

bool wants_gpus(const JobPlan& plan) {
    return asks_for_gpus(plan) || !plan.placement.near_device.empty() || // it is found with them
           std::ranges::any_of(plan.apps, [](const App& app) { return !app.gpu_binding.empty(); });
}

bool wants_placement(const JobPlan& plan) {
    const PlacementRequest& request = plan.placement;
    return asks_for_gpus(plan) || request.memory != MemoryPolicy::inherited ||
           request.picking == PlacementRequest::Picking::spread ||
           request.sets == PlacementRequest::Sets::counted || !plan.node_placements.empty() ||
           std::ranges::any_of(plan.shares,
                               [](const Share& share) { return !share.cores.empty(); }) ||
           std::ranges::any_of(plan.apps, [&](const App& app) {
               return request.bind_level(std::max(app.cores_per_task, app.allocated_cpus)) !=
                      Level::none;
           });
}

NodeCounts demand_on(const JobPlan& plan, NodeId node, const NodeCounts& whole) {
    return demand(tasks_on(plan, node), whole);
}

std::vector<Binding> place(const JobPlan& plan, NodeId node, Topology& topology,
                           const Environment& inherited, const std::vector<uint32_t>& busy_cpus) {
    NodeTasks tasks = tasks_on(plan, node);
    tasks.inherited = inherited;
    tasks.busy_cpus = busy_cpus;
    std::vector<AppEnvironment> environments;
    if (asks_for_gpus(plan)) {
        environments.reserve(plan.apps.size());
        // The caller's GPU list says which GPUs the job has, even if the tasks do not get that
        // variable.
        for (const App& app : plan.apps)
            environments.emplace_back(inherited,
                                      plan.placement.names_gpus ? app.edits : std::vector<Edit>());
        for (NodeTasks::Task& task : tasks.tasks)
            task.lookup = [&, facts = plan.facts_of(task.rank)](std::string_view name) {
                return environments[facts.app].lookup(facts, name);
            };
    }
    return place(std::move(tasks), topology);
}

std::string binding_text(const Binding& binding) {
    std::string text = binding.cpu_list.empty() ? "unbound" : "CPUs " + binding.cpu_list;
    if (!binding.gpu_variable.empty())
        text += ", " + binding.gpu_variable + "=" + binding.gpu_list;
    return text;
}

} // namespace jobshell
