#include "shell/plan/node_placement.hpp"

#include <algorithm>

namespace jobshell {
namespace {

NodeTasks tasks_on(const JobPlan& plan, NodeId node) {
    NodeTasks tasks{plan.hosts.at(node), plan.placement, {}, {}};
    if (!plan.shares.empty())
        tasks.share = plan.shares.at(node);
    for (const Rank rank : plan.layout.ranks_on(node)) {
        const App& app = plan.apps[plan.app_of(rank)];
        tasks.tasks.push_back({app.cores_per_task, app.gpus_per_task, {}});
    }
    return tasks;
}

} // namespace

bool wants_gpus(const JobPlan& plan) {
    return std::ranges::any_of(plan.apps, [](const App& app) { return app.gpus_per_task > 0; });
}

bool wants_placement(const JobPlan& plan) {
    return wants_gpus(plan) || plan.placement.memory != MemoryPolicy::inherited ||
           std::ranges::any_of(plan.shares,
                               [](const Share& share) { return !share.cores.empty(); }) ||
           std::ranges::any_of(plan.apps, [&](const App& app) {
               return plan.placement.bind_level(app.cores_per_task) != Level::none;
           });
}

NodeCounts demand_on(const JobPlan& plan, NodeId node, const NodeCounts& whole) {
    return demand(tasks_on(plan, node), whole);
}

std::vector<Binding> place(const JobPlan& plan, NodeId node, Topology& topology,
                           const Environment& inherited) {
    NodeTasks tasks = tasks_on(plan, node);
    std::vector<AppEnvironment> environments;
    if (wants_gpus(plan)) {
        environments.reserve(plan.apps.size());
        for (const App& app : plan.apps)
            environments.emplace_back(inherited, app.edits);
        size_t index = 0;
        for (const Rank rank : plan.layout.ranks_on(node))
            tasks.tasks[index++].lookup = [&, facts = plan.facts_of(rank)](std::string_view name) {
                return environments[facts.app].lookup(facts, name);
            };
    }
    return place(tasks, topology);
}

} // namespace jobshell
