#include "shell/plan/details.hpp"

#include "personalities/tuning/tuner.hpp"
#include "shell/placement/cpu_sharing.hpp"
#include "shell/plan/variables.hpp"
#include "shell/schedulers/starter.hpp"
#include "support/installation.hpp"

#include <fnmatch.h>

namespace jobshell {

std::vector<std::string> front_end_names(const FrontEnds& front_ends) {
    std::vector<std::string> names;
    if (front_ends.native)
        names.emplace_back("native");
    if (front_ends.openpmix)
        names.emplace_back("openpmix");
    if (front_ends.pmi)
        names.emplace_back("pmi");
    return names;
}

std::string_view action_name(Edit::Action action) {
    constexpr std::string_view names[] = {"remove", "set", "default", "prepend", "append"};
    return names[static_cast<size_t>(action)];
}

std::vector<Edit> tuning_edits(const Plan& plan, const App& app) {
    const TaskFacts first = plan.job.facts_of(app.first_rank);
    std::vector<Binding> bindings(first.local_size);
    const bool is_placed_elsewhere = first.node != plan.tree.root_node && wants_placement(plan.job);
    if (Topology topology(wants_gpus(plan.job)); wants_placement(plan.job) && !is_placed_elsewhere)
        bindings = place(plan.job, first.node, topology, plan.job.inherited);
    const CpuSharing sharing(bindings, 0);
    const Tuner tuner(app.tunable, apply_edits(plan.job.inherited, app.edits, first));
    std::vector<Edit> edits = tuner.edits(sharing.node_features());
    const auto [cpus, tasks] = sharing.share_of(bindings[first.local_rank]);
    const std::optional<Edit> threads = tuner.thread_share(cpus, tasks);
    if (threads && !is_placed_elsewhere && !plan.job.placement.sets_openmp)
        edits.push_back(*threads);
    return edits;
}

std::vector<Edit> shown_edits(const Plan& plan, const App& app) {
    std::vector<Edit> shown;
    Environment present = plan.job.inherited;
    const Environment values = job_values(plan.job);
    for (Edit edit : app.edits) {
        if (edit.action != Edit::Action::remove) {
            for (const auto& [name, value] : values)
                if (edit.built_in)
                    edit.value = replaced(edit.value, "{{" + name + "}}", value);
            present[edit.name];
            shown.push_back(edit);
            continue;
        }
        std::erase_if(present, [&](const auto& variable) {
            const bool matches = fnmatch(edit.name.c_str(), variable.first.c_str(), 0) == 0;
            if (matches)
                shown.push_back({edit.action, variable.first, "", edit.origin});
            return matches;
        });
    }
    std::ranges::copy(tuning_edits(plan, app), std::back_inserter(shown));
    return shown;
}

bool shows_placement(const Plan& plan, NodeId node) {
    return node == plan.tree.root_node || plan.job.report_bindings || plan.job.display_map;
}

std::vector<PlacedTask> placement_on(const Plan& plan, NodeId node, Topology& topology) {
    std::vector<PlacedTask> tasks;
    if (!wants_placement(plan.job))
        return tasks;
    const std::vector<Rank> ranks = plan.job.layout.ranks_on(node);
    for (Binding& binding : place(plan.job, node, topology, plan.job.inherited))
        tasks.push_back({ranks[tasks.size()], std::move(binding)});
    return tasks;
}

std::vector<std::vector<std::string>> starter_command_lines(const Plan& plan) {
    std::vector<std::string> remote_hosts;
    if (!plan.tree.starts_shells)
        return {};
    for (NodeId node = 0; node < plan.job.hosts.size(); ++node)
        if (node != plan.tree.root_node)
            remote_hosts.push_back(plan.job.hosts[node]);
    const auto remote_argv = [](const std::string&) {
        return std::vector<std::string>{installation::executable(), "..."};
    };
    std::vector<std::vector<std::string>> lines;
    for (StartCommand& command : start_commands(plan.tree.launcher, remote_hosts, remote_argv,
                                                plan.job.inherited, plan.tree.remote_shell))
        lines.push_back(std::move(command.argv));
    return lines;
}

} // namespace jobshell
