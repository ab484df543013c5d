#include "shell/placement/fit.hpp"

#include <fmt/core.h>

namespace jobshell {

JobPlan fit(const ResolvedJob& job, const Resources& free) {
    const RankLayout layout = lay_out_ranks(job, free);
    if (!std::ranges::equal(layout.app_tasks, job.plan.apps, {}, {}, &App::tasks))
        throw DoesNotFit(fmt::format("the job has {} tasks, but {} has room for {}",
                                     job.plan.layout.size(), free.origin,
                                     layout.host_of_rank.size()));
    JobPlan plan = job.plan;
    plan.inherited = job.caller.environment;
    plan.report_file = job.report_file;
    plan.trace_file = job.trace_file;
    plan.explanation = job.explanation;
    apply_layout(plan, job, layout);
    return plan;
}

// Nodes are numbered in the order of their first ranks, or else as they joined.
void apply_layout(JobPlan& plan, const ResolvedJob& job, const RankLayout& layout) {
    plan.hosts.clear();
    plan.node_placements.clear();
    std::vector<std::optional<NodeId>> node_of_host(layout.hosts.size());
    const auto node_of = [&](size_t host) {
        std::optional<NodeId>& node = node_of_host[host];
        if (node)
            return *node;
        node = plan.hosts.size();
        plan.hosts.push_back(layout.hosts[host].name);
        if (const auto own = job.host_bindings.find(layout.hosts[host].binding);
            own != job.host_bindings.end())
            plan.node_placements[*node] = own->second;
        return *node;
    };
    for (size_t host = 0; job.request.hosts.join && host < node_of_host.size(); ++host)
        node_of(host);
    std::vector<NodeId> nodes;
    nodes.reserve(layout.host_of_rank.size());
    for (const NodeId host : layout.host_of_rank)
        nodes.push_back(node_of(host));
    plan.layout = Layout(nodes);
    plan.placement = layout.placement;
}

} // namespace jobshell
