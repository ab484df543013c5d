#include "shell/plan/describe.hpp"

#include "lua-free-config/config.hpp"
#include "shell/placement/host_mapping.hpp"
#include "shell/plan/details.hpp"
#include "shell/schedulers/commands.hpp"
#include "support/host_ranges.hpp"

#include <fmt/core.h>

namespace jobshell {
namespace {

using Lines = std::vector<std::string>;

constexpr size_t shown_starters = 4;

std::string counted(size_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string in_brackets(const std::string& reason) {
    return reason.empty() ? "" : " (" + reason + ")";
}

void add_job(Lines& lines, const Plan& plan) {
    const Explanation& explanation = plan.job.explanation;
    const auto front_ends = front_end_names(plan.job.front_ends);
    lines.push_back(fmt::format("job: {} on {}", counted(plan.job.layout.size(), "task"),
                                counted(plan.job.hosts.size(), "node")));
    lines.push_back(fmt::format("hosts: {}, from {}", compress_ranges(plan.job.hosts),
                                explanation.hosts_origin));
    lines.push_back("launcher: " + plan.tree.launcher);
    lines.push_back("front ends: " + (front_ends.empty() ? "none" : join(front_ends, ", ")) +
                    in_brackets(explanation.front_ends_reason));
    for (const std::string& file : explanation.config_files)
        lines.push_back("config: " + file);
    for (const std::string& note : explanation.notes)
        lines.push_back("note: " + note);
}

void add_settings(Lines& lines, const Plan& plan) {
    const auto add = [&](const char* label, const std::string& value) {
        if (!value.empty())
            lines.push_back(fmt::format("{}: {}", label, value));
    };
    add("stdin", plan.job.stdio.stdin_ranks.empty() ? "none" : plan.job.stdio.stdin_ranks.phrase());
    add("output", plan.job.stdio.output_template);
    add("error", plan.job.stdio.error_template);
    add("time limit", plan.job.timeouts.job ? duration_text(*plan.job.timeouts.job) : "");
    add("report", plan.job.report_file);
    add("PMIx trace", plan.job.trace_file);
    const auto starters = starter_command_lines(plan);
    for (size_t index = 0; index < std::min(starters.size(), shown_starters); ++index)
        add("start", join(shell_quoted(starters[index]), " "));
    if (starters.size() > shown_starters)
        add("start", fmt::format("and {} more", starters.size() - shown_starters));
}

void add_app(Lines& lines, const Plan& plan, size_t index) {
    const App& app = plan.job.apps[index];
    const Explanation::ForApp& about = plan.job.explanation.apps.at(index);
    lines.push_back(fmt::format("app {}, {}: {}", index, app.ranks().phrase(),
                                join(shell_quoted(app.argv), " ")));
    lines.push_back("  program: " +
                    (about.program.empty() ? "not on this machine" : about.program));
    lines.push_back("  directory: " + app.directory);
    lines.push_back("  personality: " + about.personality + in_brackets(about.reason));
    if (!about.mpi_library.empty())
        lines.push_back("  MPI library: " + about.mpi_library +
                        in_brackets(about.mpi_library_rule));
}

void add_edits(Lines& lines, const std::vector<Edit>& edits) {
    for (const Edit& edit : edits) {
        const std::string value = edit.action == Edit::Action::remove ? "" : "=" + edit.value;
        lines.push_back(fmt::format("  {} {}{}{}", action_name(edit.action), edit.name, value,
                                    in_brackets(edit.origin)));
    }
}

void add_limits(Lines& lines, const App& app) {
    for (const Limit& limit : app.limits)
        lines.push_back(fmt::format(
            "  limit {}{}={}{}", rlimit_name(limit.resource), limit.is_minimum ? ">" : "",
            limit.soft == UINT64_MAX ? "unlimited" : std::to_string(limit.soft),
            in_brackets(limit.origin)));
}

void add_placement(Lines& lines, const Plan& plan, NodeId node, Topology& topology) {
    for (const auto& [rank, binding] : placement_on(plan, node, topology))
        lines.push_back(fmt::format("  rank {}: {}", rank, binding_text(binding)));
}

void add_nodes(Lines& lines, const Plan& plan, bool with_placement) {
    Topology topology(wants_gpus(plan.job));
    auto ranks = ranks_by_node(plan.job.layout, plan.job.hosts.size());
    for (NodeId node = 0; node < plan.job.hosts.size(); ++node) {
        lines.push_back(fmt::format("node {}, {}: {}", node, plan.job.hosts[node],
                                    RankSet(std::move(ranks[node])).phrase()));
        if (with_placement && shows_placement(plan, node))
            add_placement(lines, plan, node, topology);
    }
}

// Arguments and values may hold newlines and terminal controls.
std::string as_text(const Lines& lines, std::string_view prefix) {
    std::string text;
    for (const std::string& line : lines)
        text.append(prefix).append(printable(line, line.size())).append("\n");
    return text;
}

} // namespace

std::string announcement(const Plan& plan, const JobRequest& request) {
    Lines lines = plan.job.explanation.warnings;
    if (request.verbose && request.dry_run != JobRequest::DryRun::text) {
        add_job(lines, plan);
        for (size_t app = 0; app < plan.job.apps.size(); ++app) {
            add_app(lines, plan, app);
            add_edits(lines, tuning_edits(plan, plan.job.apps[app]));
        }
        Topology topology(wants_gpus(plan.job));
        if (plan.tree.root_node)
            add_placement(lines, plan, *plan.tree.root_node, topology);
    }
    if (plan.job.display_map && request.dry_run == JobRequest::DryRun::no)
        add_nodes(lines, plan, false);
    return as_text(lines, "jobshell: ");
}

std::string plan_as_text(const Plan& plan) {
    Lines lines;
    add_job(lines, plan);
    add_settings(lines, plan);
    for (size_t app = 0; app < plan.job.apps.size(); ++app) {
        add_app(lines, plan, app);
        add_edits(lines, shown_edits(plan, plan.job.apps[app]));
        add_limits(lines, plan.job.apps[app]);
    }
    add_nodes(lines, plan, true);
    return as_text(lines, "");
}

} // namespace jobshell
