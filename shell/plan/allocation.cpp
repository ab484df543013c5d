#include "shell/plan/allocation.hpp"

#include "shell/hosts/names.hpp"
#include "shell/hosts/ranges.hpp"
#include "shell/placement/task_gpus.hpp"
#include "shell/schedulers/slurm.hpp"

#include <algorithm>

namespace jobshell {
namespace {

std::vector<uint32_t> counts_by_node(const JobPlan& job) {
    std::vector<uint32_t> counts(job.hosts.size());
    for (Rank rank = 0; rank < job.layout.size(); ++rank)
        ++counts[job.layout.node_of(rank)];
    return counts;
}

Layout dealt_in_planes(std::vector<uint32_t> left, uint32_t plane_size) {
    std::vector<NodeId> open(left.size());
    for (NodeId node = 0; node < open.size(); ++node)
        open[node] = node;
    std::vector<NodeId> nodes;
    while (!open.empty()) {
        for (const NodeId node : open) {
            const uint32_t count = std::min(left[node], plane_size);
            nodes.insert(nodes.end(), count, node);
            left[node] -= count;
        }
        std::erase_if(open, [&](NodeId node) { return left[node] == 0; });
    }
    return Layout(nodes);
}

Layout as_listed(const std::vector<std::string>& host_of_each_rank, const JobPlan& job) {
    const HostIndex index(job.hosts);
    std::vector<NodeId> nodes;
    nodes.reserve(host_of_each_rank.size());
    for (const std::string& host : host_of_each_rank)
        nodes.push_back(static_cast<NodeId>(index.find(host).value_or(0)));
    return Layout(nodes);
}

bool chooses_its_own_gpus(const CommandLine& command, size_t app) {
    const auto names_gpus = [](const Assignment& variable) {
        return variable.value &&
               (variable.name.ends_with("_VISIBLE_DEVICES") || variable.name == "ZE_AFFINITY_MASK");
    };
    return command.apps[app].gpus_per_task > 0 ||
           std::ranges::any_of(command.apps[app].app_variables, names_gpus) ||
           std::ranges::any_of(command.apps, [&](const AppRequest& segment) {
               return std::ranges::any_of(segment.job_variables, names_gpus);
           });
}

} // namespace

void follow_allocation(JobPlan& job, const CommandLine& command, const Resources& resources) {
    if (resources.share_by_app.size() != job.apps.size())
        return;
    if (resources.plane_size > 0)
        job.layout = dealt_in_planes(counts_by_node(job), resources.plane_size);
    else if (resources.default_layout.size() == job.layout.size() && !command.map_policy)
        job.layout = as_listed(resources.default_layout, job);

    for (size_t index = 0; index < job.apps.size(); ++index) {
        App& app = job.apps[index];
        const TaskShare& share = resources.share_by_app[index];
        if (share.binds_cpus || app.cores_per_task > 0)
            app.allocated_cpus = share.cpus;
        if (!share.gpu_binding.empty() && app.gpus_per_task == 0 &&
            !chooses_its_own_gpus(command, index)) {
            check_gpu_binding(share.gpu_binding);
            app.gpu_binding = share.gpu_binding;
        }
    }
}

std::vector<Edit> allocation_edits(const JobPlan& job, const Resources& resources, size_t app) {
    if (resources.share_by_app.size() != job.apps.size())
        return {};
    const std::string tasks = std::to_string(job.layout.size());
    const std::string nodes = std::to_string(job.hosts.size());
    const std::string counts = compress_counts(counts_by_node(job));
    const std::pair<const char*, std::string> variables[] = {
        {"SLURM_PROCID", "{{rank}}"},
        {"SLURM_LOCALID", "{{local_rank}}"},
        {"SLURM_NODEID", "{{node}}"},
        {"SLURM_NTASKS", tasks},
        {"SLURM_NPROCS", tasks},
        {"SLURM_STEP_NUM_TASKS", tasks},
        {"SLURM_NNODES", nodes},
        {"SLURM_STEP_NUM_NODES", nodes},
        {"SLURM_TASKS_PER_NODE", counts},
        {"SLURM_STEP_TASKS_PER_NODE", counts},
        {"SLURM_STEP_NODELIST", compress_ranges(job.hosts)},
    };
    std::vector<Edit> edits;
    for (const auto& [name, value] : variables)
        edits.push_back({Edit::Action::set, name, value, "as srun", value.starts_with("{{")});
    if (const uint32_t cpus = resources.share_by_app[app].cpus; cpus > 0) {
        const uint32_t stated = job.apps[app].cores_per_task;
        edits.push_back({Edit::Action::set_default, "OMP_NUM_THREADS",
                         std::to_string(stated > 0 ? stated : cpus), "--cpus-per-task"});
    }
    return edits;
}

} // namespace jobshell
