#include "lua-free-config/config.hpp"
#include "shell/placement/host_mapping.hpp"
#include "shell/plan/describe.hpp"
#include "shell/plan/details.hpp"
#include "support/json.hpp"

namespace jobshell {
namespace {

constexpr int format_version = 1;

Json seconds(const std::optional<Duration>& duration) {
    return duration ? Json(std::chrono::duration<double>(*duration).count()) : Json();
}

Json environment_json(const Plan& plan, const App& app) {
    Json edits = Json::array();
    for (const Edit& edit : shown_edits(plan, app))
        edits.push_back({{"action", action_name(edit.action)},
                         {"name", edit.name},
                         {"value", edit.action == Edit::Action::remove ? Json() : Json(edit.value)},
                         {"origin", edit.origin}});
    return edits;
}

Json app_json(const Plan& plan, size_t index) {
    const App& app = plan.job.apps[index];
    const Explanation::ForApp& about = plan.job.explanation.apps.at(index);
    Json limits = Json::array();
    for (const Limit& limit : app.limits)
        limits.push_back({{"name", rlimit_name(limit.resource)},
                          {"soft", limit.soft == UINT64_MAX ? Json() : Json(limit.soft)},
                          {"is_minimum", limit.is_minimum},
                          {"origin", limit.origin}});
    return {{"argv", app.argv},
            {"program", text_or_null(about.program)},
            {"directory", app.directory},
            {"first_rank", app.first_rank},
            {"tasks", app.tasks},
            {"cores_per_task", app.cores_per_task},
            {"gpus_per_task", app.gpus_per_task},
            {"personality", about.personality},
            {"personality_reason", about.reason},
            {"mpi_library", text_or_null(about.mpi_library)},
            {"mpi_library_rule", text_or_null(about.mpi_library_rule)},
            {"environment", environment_json(plan, app)},
            {"limits", limits}};
}

Json nodes_json(const Plan& plan) {
    Json nodes = Json::array();
    const auto ranks = ranks_by_node(plan.job.layout, plan.job.hosts.size());
    for (NodeId node = 0; node < plan.job.hosts.size(); ++node)
        nodes.push_back({{"host", plan.job.hosts[node]},
                         {"local", node == plan.tree.root_node},
                         {"ranks", ranks[node]}});
    return nodes;
}

Json placement_json(const Plan& plan) {
    Json tasks = Json::array();
    Topology topology(wants_gpus(plan.job));
    for (NodeId node = 0; node < plan.job.hosts.size(); ++node) {
        if (!shows_placement(plan, node))
            continue;
        for (const auto& [rank, binding] : placement_on(plan, node, topology))
            tasks.push_back({{"rank", rank},
                             {"cpus", text_or_null(binding.cpu_list)},
                             {"locality", binding.locality},
                             {"gpu_variable", text_or_null(binding.gpu_variable)},
                             {"gpus", text_or_null(binding.gpu_list)}});
    }
    return tasks;
}

Json timeouts_json(const Timeouts& timeouts, const TreePlan& tree) {
    return {{"job", seconds(timeouts.job)},
            {"fence_warn", seconds(timeouts.fence_warn)},
            {"fence", seconds(timeouts.fence)},
            {"kill", seconds(timeouts.kill)},
            {"connect", seconds(tree.connect_timeout)},
            {"link", seconds(tree.link_timeout)}};
}

Json stdio_json(const Stdio& stdio) {
    return {{"label", stdio.label},
            {"output", text_or_null(stdio.output_template)},
            {"error", text_or_null(stdio.error_template)},
            {"pty", stdio.pty},
            {"stdin_ranks", stdio.stdin_ranks.text()}};
}

} // namespace

std::string plan_as_json(const Plan& plan) {
    Json apps = Json::array();
    for (size_t index = 0; index < plan.job.apps.size(); ++index)
        apps.push_back(app_json(plan, index));
    const Json document{{"version", format_version},
                        {"size", plan.job.layout.size()},
                        {"launcher", plan.tree.launcher},
                        {"start_commands", starter_command_lines(plan)},
                        {"hosts_origin", plan.job.explanation.hosts_origin},
                        {"front_ends", front_end_names(plan.job.front_ends)},
                        {"front_ends_reason", plan.job.explanation.front_ends_reason},
                        {"config_files", plan.job.explanation.config_files},
                        {"apps", apps},
                        {"nodes", nodes_json(plan)},
                        {"placement", placement_json(plan)},
                        {"stdio", stdio_json(plan.job.stdio)},
                        {"timeouts", timeouts_json(plan.job.timeouts, plan.tree)},
                        {"keep_going", plan.job.keep_going},
                        {"universe_size", plan.job.universe_size},
                        {"report", text_or_null(plan.job.report_file)},
                        {"pmix_trace", text_or_null(plan.job.trace_file)},
                        {"warnings", plan.job.explanation.warnings}};
    return json_text(document, 2) + "\n";
}

} // namespace jobshell
