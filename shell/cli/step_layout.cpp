// srun's choice of a step's tasks and nodes, as Slurm 24.11 makes it.

#include "shell/cli/srun.hpp"
#include "shell/hosts/names.hpp"
#include "shell/schedulers/slurm.hpp"

#include <fmt/core.h>

#include <numeric>
#include <utility>

namespace jobshell {
namespace {

struct StepNode {
    std::string name;
    uint32_t room = 0; // for tasks
    bool is_required = false;
    size_t place = 0; // in the job's list
};

std::vector<StepNode> usable_nodes(const CommandLine& command, const std::vector<Host>& hosts,
                                   uint32_t cpus_per_task) {
    const HostIndex required(command.step.required_nodes);
    const HostIndex excluded(command.job.settings.excluded_hosts);
    const uint32_t least_room = command.job.placement.oversubscribe ? 1 : 0;
    std::vector<StepNode> nodes;
    for (size_t place = command.step.skipped_nodes; place < hosts.size(); ++place) {
        const Host& host = hosts[place];
        const uint32_t room = std::max(*host.limit / std::max(cpus_per_task, 1U), least_room);
        if (room > 0 && !excluded.find(host.name))
            nodes.push_back({host.name, room, required.find(host.name).has_value(), place});
    }
    if (std::ranges::count_if(nodes, &StepNode::is_required) !=
        std::ssize(command.step.required_nodes))
        throw Error("--nodelist names a node twice, or one that the step cannot have");
    if (nodes.size() < std::max(command.step.fewest_nodes, 1U))
        throw Error("the job has too few nodes with CPUs for the step");
    return nodes;
}

uint64_t room_on(std::span<const StepNode> nodes) {
    return std::accumulate(nodes.begin(), nodes.end(), uint64_t{0},
                           [](uint64_t sum, const StepNode& node) { return sum + node.room; });
}

// The required nodes, then the first others, or the largest if those are too small.
void keep_nodes(std::vector<StepNode>& nodes, size_t count, uint64_t tasks) {
    std::ranges::stable_sort(nodes, std::greater(), &StepNode::is_required);
    if (room_on(std::span(nodes).first(count)) < tasks)
        std::ranges::stable_sort(nodes, std::greater(), [](const StepNode& node) {
            return std::pair(node.is_required, node.room);
        });
    if (count < nodes.size() && nodes[count].is_required)
        throw Error("--nodelist names more nodes than the step has");
    nodes.resize(count);
    std::ranges::sort(nodes, {}, &StepNode::place);
}

} // namespace

void lay_out_step(CommandLine& command, const Environment& environment, uint32_t cpus_per_task,
                  bool in_pool) {
    JobRequest& job = command.job;
    Distribution& distribution = job.mapping.distribution;
    const Allocation allocation = slurm.read_allocation(environment);
    std::vector<StepNode> nodes =
        usable_nodes(command, allocation.components.at(0).hosts.hosts(), cpus_per_task);
    const bool states_nodes = distribution.nodes.has_value();
    size_t count = std::min<size_t>(distribution.nodes.value_or(max_job_ranks), nodes.size());

    // The job's count of tasks holds, unless it came from a count for each node and -N changes it.
    // Of these counts, 0 stands for none.
    const uint64_t jobs_per_node =
        parse_unsigned(lookup(environment, "SLURM_NTASKS_PER_NODE").value_or("")).value_or(0);
    const uint32_t stated_per_node =
        std::exchange(distribution.tasks_per_node, std::nullopt).value_or(0);
    const uint64_t per_node = stated_per_node > 0 ? stated_per_node : jobs_per_node;
    uint64_t tasks = job.apps[0].tasks.value_or(0);
    if (tasks == 0 && !(states_nodes && jobs_per_node > 0))
        tasks = allocation.tasks.value_or(0);
    if (tasks == 0)
        tasks = per_node * count;
    if (tasks > max_job_ranks)
        throw Error(fmt::format("a step takes 1 to {} tasks", max_job_ranks));
    if (tasks > 0)
        count = std::min<uint64_t>(count, tasks);
    if (tasks > 0 && per_node * count >= tasks) {
        for (StepNode& node : nodes)
            node.room = std::min<uint64_t>(node.room, per_node);
        job.apps[0].job_variables.push_back(
            {"SLURM_NTASKS_PER_NODE", std::to_string(per_node), "as srun"});
    }

    keep_nodes(nodes, count, tasks);
    job.apps[0].tasks = tasks > 0 ? tasks : cpus_per_task > 0 ? room_on(nodes) : count;
    if (job.apps[0].tasks > room_on(nodes) && !job.placement.oversubscribe)
        throw Error("the step asks for more CPUs than the job has on its nodes");
    if (!command.stated.contains("--distribution") && allocation.plane_size > 0) {
        distribution.cyclic = true;
        distribution.plane_size = allocation.plane_size;
    }

    // A pool gives the step whichever nodes are free, unless it names its own.
    const bool names_nodes = !command.step.required_nodes.empty() || command.step.skipped_nodes > 0;
    if (!in_pool || names_nodes || states_nodes || stated_per_node > 0)
        distribution.nodes = count;
    for (const StepNode& node : nodes)
        if (!in_pool || names_nodes)
            job.hosts.sources.push_back({false, fmt::format("{}:{}", node.name, node.room)});
}

} // namespace jobshell
