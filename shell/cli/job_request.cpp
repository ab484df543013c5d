#include "shell/cli/job_request.hpp"

#include "personalities/mpis/personality.hpp"
#include "shell/cli/srun.hpp"
#include "shell/plan/binding_rules.hpp"
#include "shell/schedulers/starter.hpp"
#include "support/installation.hpp"

#include <fmt/core.h>

namespace jobshell {
namespace {

// The config files, with the -o options on top. Gives a job's command line the defaults.
Config apply_config(CommandLine& command, const Caller& caller) {
    const std::string stated = caller.absolute(
        command.config_file.empty() ? lookup(caller.environment, "JOBSHELL_CONFIG").value_or("")
                                    : command.config_file);
    Config config = load_config(installation::site_config(), caller.environment, stated,
                                built_in_personality_names());
    const auto typed = std::ssize(command.settings);
    if (command.action != CommandLine::Action::pool)
        apply_defaults(command, caller.environment, config);
    // A default may expand to an -o key, as -gpu does, and the keys that the user typed must win.
    std::rotate(command.settings.begin(), command.settings.begin() + typed, command.settings.end());
    for (const std::string& setting : command.settings) {
        set_option(config.options, setting);
        command.job.settings.has_spectrum_options |= setting.starts_with("spectrum.");
    }
    return config;
}

std::optional<Duration> time_limit_in(const Environment& environment) {
    const std::string text = lookup(environment, "MPIEXEC_TIMEOUT").value_or("");
    if (text.empty() || text == "0" || text == "-1") // mpiexec's ways to say none
        return std::nullopt;
    if (const auto limit = parse_duration(text))
        return limit;
    throw Error(fmt::format("MPIEXEC_TIMEOUT takes a time such as 90, 90s, 5m or 1.5h, not '{}'",
                            printable(text)));
}

Timeouts timeouts_of(const CommandLine& command, const Options& options, const Caller& caller) {
    const bool is_settled =
        command.stated.contains("--timeout") || command.action == CommandLine::Action::pool;
    return {is_settled ? command.job.settings.timeouts.job : time_limit_in(caller.environment),
            options.fence_warn,
            options.fence_timeout,
            options.kill_timeout,
            options.kill_timeout_is_set,
            !allocation_id(caller.environment).empty()};
}

std::string label_for(const CommandLine& command, const std::string& stream) {
    if (!command.label_template.empty())
        return command.label_template;
    const Stdio& stdio = command.job.settings.stdio;
    const DialectRules& rules = rules_of(command.rules);
    const bool has_only_time = stdio.timestamps && !stdio.label;
    return replaced(std::string(has_only_time ? rules.after_timestamp : rules.label), "STREAM",
                    stream);
}

std::string file_for(const CommandLine& command, const std::string& stated,
                     const std::string& stream) {
    if (!command.output_directory.empty() && stated.empty())
        return fmt::format("{}/1/rank.{}/{}", command.output_directory, padded_rank, stream);
    if (!command.files_by_rank || stated.find("{{rank}}") != std::string::npos)
        return stated;
    return stated.empty() ? stream + ".{{host}}.{{job}}.{{rank}}" : stated + ".{{rank}}";
}

Stdio stdio_of(const CommandLine& command, const Options& options, const Caller& caller) {
    Stdio stdio = command.job.settings.stdio;
    stdio.label |= stdio.timestamps;
    stdio.output_label = label_for(command, "stdout");
    stdio.error_label = label_for(command, "stderr");
    stdio.output_template = file_for(command, stdio.output_template, "stdout");
    stdio.error_template =
        stdio.merges_error ? "" : file_for(command, stdio.error_template, "stderr");
    stdio.pty = options.pty == PtyChoice::automatic
                    ? caller.stdout_is_terminal || rules_of(command.dialect).gives_terminals
                    : options.pty == PtyChoice::on;
    stdio.passes_terminal = options.pty != PtyChoice::off;
    return stdio;
}

// Programs and wrapper scripts read these, whichever MPI they use.
void add_launchers_variables(CommandLine& command, const Environment& environment) {
    std::vector<Assignment> added;
    if (command.dialect == Dialect::jsrun)
        added = {{"JSM_NAMESPACE_RANK", "{{rank}}", "jsrun"},
                 {"JSM_NAMESPACE_SIZE", "{{size}}", "jsrun"},
                 {"JSM_NAMESPACE_LOCAL_RANK", "{{local_rank}}", "jsrun"},
                 {"JSM_NAMESPACE_LOCAL_SIZE", "{{local_size}}", "jsrun"}};
    else if (command.rules == Dialect::hydra && environment.contains("SLURM_JOB_ID"))
        added = {{"SLURM_NODEID", "{{node}}", "as under Hydra"}};
    else if (command.stated.contains("--depth") ||
             (command.dialect == Dialect::jobshell && environment.contains("PBS_JOBID")))
        added = {{"PMI_LOCAL_RANK", "{{local_rank}}", "as under PALS"},
                 {"PMI_LOCAL_SIZE", "{{local_size}}", "as under PALS"}};
    std::vector<Assignment>& variables = command.job.apps[0].job_variables;
    variables.insert(variables.begin(), added.begin(), added.end());
}

// For each name, the values of the first app that gives any.
std::vector<Assignment> job_variables(const std::vector<AppRequest>& apps) {
    std::vector<Assignment> variables;
    std::map<std::string, const AppRequest*> first_app;
    for (const AppRequest& app : apps)
        for (const Assignment& variable : app.job_variables)
            if (first_app.try_emplace(variable.name, &app).first->second == &app)
                variables.push_back(variable);
    return variables;
}

} // namespace

JobRequest make_request(CommandLine command, const Caller& caller) {
    JobRequest& job = command.job;
    if (command.dialect == Dialect::srun)
        read_srun_variables(command, caller.environment);
    const auto config = std::make_shared<const Config>(apply_config(command, caller));
    const DialectRules& of_name = rules_of(command.dialect);
    const DialectRules& of_options = rules_of(command.rules);

    apply_step_options(command, caller);
    add_launchers_variables(command, caller.environment);
    job.settings.config = config;
    job.settings.variables = job_variables(job.apps);
    job.settings.stdio = stdio_of(command, config->options, caller);
    job.settings.timeouts = timeouts_of(command, config->options, caller);
    job.settings.spares_daemons = of_name.spares_daemons;
    job.hosts.follows_srun = of_name.follows_srun && command.action != CommandLine::Action::pool;
    job.hosts.lists_select_from_files = of_options.lists_select_from_files;
    if (!job.hosts.join || command.rules == Dialect::jsrun)
        job.mapping.rules = of_options.mapping;
    job.mapping.rules.neighbours =
        command.step.overlaps ? MappingRules::Neighbours::ignored : of_name.mapping.neighbours;
    settle_binding(job, command.policies, of_options.binding);
    if (command.stated.contains("--ranks-per-gpu"))
        for (AppRequest& app : job.apps)
            app.gpus_per_task = std::max(app.gpus_per_task, 1U);
    return std::move(job);
}

} // namespace jobshell
