#include "shell/plan/allocation.hpp"

#include "shell/placement/gpu_rule.hpp"
#include "shell/schedulers/slurm.hpp"
#include "support/host_ranges.hpp"

namespace jobshell {
namespace {

// -x NAME without a value is no template, and only passes the caller's list on.
bool names_gpus(const Edit& edit) {
    return edit.templated &&
           (edit.name.ends_with("_VISIBLE_DEVICES") || edit.name == "ZE_AFFINITY_MASK");
}

} // namespace

void take_share(App& app, const TaskShare& share, const std::vector<Edit>& user_edits) {
    if (share.binds_cpus || app.cores_per_task > 0)
        app.allocated_cpus = share.cpus;
    if (!share.gpu_binding.empty() && app.gpus_per_task == 0 &&
        std::ranges::none_of(user_edits, names_gpus)) {
        parse_gpu_rule(share.gpu_binding); // throws here rather than on the nodes
        app.gpu_binding = share.gpu_binding;
    }
}

std::vector<Edit> srun_edits(const ResolvedJob& job, const App& app, const TaskShare& share) {
    const std::string tasks = std::to_string(job.plan.layout.size());
    // The job's own count would be stale in a step of another shape.
    const auto stated = job.request.mapping.distribution.tasks_per_node;
    const std::string per_node = stated ? std::to_string(*stated)
                                 : job.caller.environment.contains("SLURM_NTASKS_PER_NODE")
                                     ? "{{most_on_node}}"
                                     : "";
    const std::pair<const char*, std::string> variables[] = {
        {"SLURM_PROCID", "{{rank}}"},
        {"SLURM_LOCALID", "{{local_rank}}"},
        {"SLURM_NODEID", "{{node}}"},
        {"SLURM_GTIDS", "{{node_ranks}}"},
        {"SLURM_NTASKS_PER_NODE", per_node},
        {"SLURM_NTASKS", tasks},
        {"SLURM_NPROCS", tasks},
        {"SLURM_STEP_NUM_TASKS", tasks},
        {"SLURM_NNODES", "{{node_count}}"},
        {"SLURM_STEP_NUM_NODES", "{{node_count}}"},
        {"SLURM_TASKS_PER_NODE", "{{tasks_by_node}}"},
        {"SLURM_STEP_TASKS_PER_NODE", "{{tasks_by_node}}"},
        {"SLURM_STEP_NODELIST", "{{node_list}}"},
    };
    std::vector<Edit> edits;
    for (const auto& [name, value] : variables)
        if (!value.empty())
            edits.push_back({Edit::Action::set, name, value, "as srun", true, true});
    if (share.cpus > 0)
        edits.push_back({Edit::Action::set_default, "OMP_NUM_THREADS",
                         std::to_string(app.cores_per_task > 0 ? app.cores_per_task : share.cpus),
                         "--cpus-per-task"});
    return edits;
}

Environment srun_values(const JobPlan& job, std::optional<NodeId> node) {
    const std::vector<uint32_t> counts = job.layout.counts(job.hosts.size());
    Environment values{{"node_count", std::to_string(job.hosts.size())},
                       {"most_on_node", std::to_string(std::ranges::max(counts))},
                       {"tasks_by_node", compress_counts(counts)},
                       {"node_list", compress_ranges(job.hosts)}};
    if (node) {
        std::vector<std::string> ranks;
        for (const Rank rank : job.layout.ranks_on(*node))
            ranks.push_back(std::to_string(rank));
        values["node_ranks"] = join(ranks, ",");
    }
    return values;
}

} // namespace jobshell
