// jobshell's own options, which hold under every name that gives them no other meaning.

#include "shell/cli/option_values.hpp"
#include "shell/plan/policies.hpp"
#include "shell/schedulers/scheduler.hpp"

#include <fmt/core.h>

namespace jobshell {
namespace {

namespace read = option_values;
using Action = CommandLine::Action;
using Group = Option::Group;
using Value = Option::Value;

void add_mca_parameter(OptionUse& use) {
    Assignment parameter = read::name_and_value(use);
    parameter.name.insert(0, "OMPI_MCA_");
    use.app.job_variables.push_back(parameter);
}

void choose_dry_run(OptionUse& use) {
    const bool json = !use.value.empty() && read::one_of(use, "json text") == "json";
    use.job.dry_run = json ? JobRequest::DryRun::json : JobRequest::DryRun::text;
}

void choose_ps(OptionUse& use) {
    const bool json = !use.value.empty() && read::one_of(use, "json text") == "json";
    use.command.action = Action::inspect;
    use.command.view = json ? control::View::ps_json : control::View::ps;
}

void choose_stacks(OptionUse& use) {
    const std::string form = use.value.empty() ? "text" : read::one_of(use, "json svg text");
    use.command.action = Action::inspect;
    use.command.view = form == "json"  ? control::View::stacks_json
                       : form == "svg" ? control::View::stacks_svg
                                       : control::View::stacks;
}

// Hydra's "firsttouch" is the kernel's own policy.
void choose_memory_policy(OptionUse& use) {
    const std::string policy =
        use.value == "firsttouch" ? "none" : read::one_of(use, "local interleave none");
    use.job.placement.memory = policy == "local"        ? MemoryPolicy::local
                               : policy == "interleave" ? MemoryPolicy::interleave
                                                        : MemoryPolicy::inherited;
}

// MPICH's and Intel's Hydra name some launchers by the command that they run.
void choose_launcher(OptionUse& use) {
    constexpr std::pair<std::string_view, const char*> commands[] = {
        {"srun", "slurm"}, {"blaunch", "lsf"}, {"pbsdsh", "pbs"}, {"qrsh", "sge"}, {"rsh", "ssh"}};
    if (use.value == "rsh" && use.job.hosts.rsh_agent.empty())
        use.job.hosts.rsh_agent = "rsh";
    for (const auto& [command, launcher] : commands)
        if (use.value == command)
            use.value = launcher;
    use.job.hosts.launcher = use.value == "auto" ? "" : read::one_of(use, launcher_choices);
}

void choose_output_file(OptionUse& use) {
    use.job.settings.stdio.output_template = use.value;
    use.command.step.has_file_patterns = true;
    if (is_output_directive(use.value))
        use.job.warnings.push_back(fmt::format(
            "{0} {1} writes a file of that name; -l labels lines, and so does mpirun {0} tag",
            use.flag, printable(use.value)));
}

void choose_time_limit(OptionUse& use) {
    use.job.settings.timeouts.job =
        use.value == "0" ? std::nullopt : std::optional(read::duration(use));
}

void choose_help(OptionUse& use) {
    const bool all = !use.value.empty() && read::one_of(use, "all") == "all";
    use.command.action = all ? Action::help_all : Action::help;
}

void choose_universe_size(OptionUse& use) {
    if (same_ignoring_case(use.value, "infinite"))
        use.job.settings.universe_size = max_job_ranks;
    else if (!same_ignoring_case(use.value, "system"))
        use.job.settings.universe_size = read::count(use);
}

void choose_fault_tolerance(OptionUse& use) {
    use.job.settings.fault_tolerant = read::one_of(use, "ulfm mpi no") != "no";
}

// clang-format off
constexpr Option own_table[] = {
    {Group::app, "-n -np --ntasks", Value::text, "N",
     "number of tasks; by default one for each slot of the hosts, else 1",
     read::tasks},
    {Group::app, "-ax", Value::variable, "NAME[=VALUE]",
     "set a variable for this app alone",
     [](OptionUse& use) { use.app.app_variables.push_back(read::variable(use)); }},
    {Group::app, "-env", Value::name_and_value, "NAME VALUE",
     "the same as -ax NAME=VALUE",
     [](OptionUse& use) { use.app.app_variables.push_back(read::name_and_value(use)); }},
    {Group::app, "-c --cores-per-task", Value::text, "N",
     "bind each task to N cores; needs -n or --ppn",
     [](OptionUse& use) { use.app.cores_per_task = read::count(use); }},
    {Group::app, "-g --gpus-per-task", Value::text, "N",
     "give each task N of the visible GPUs, nearest first",
     [](OptionUse& use) { use.app.gpus_per_task = read::count(use); }},
    {Group::app, "--wdir --cwd -wd", Value::directory, "DIR",
     "working directory",
     [](OptionUse& use) { use.app.directory = use.value; }},
    {Group::app, "--prefix", Value::directory, "DIR",
     "the MPI installation to load; the first app's is the default for the rest",
     [](OptionUse& use) { use.app.prefix = use.value; }},

    {Group::environment, "-x", Value::variable, "NAME[=VALUE]",
     "set a variable for every app; with no value, pass on the caller's even if it is scrubbed",
     [](OptionUse& use) { use.app.job_variables.push_back(read::variable(use)); }},
    {Group::environment, "-genv", Value::name_and_value, "NAME VALUE",
     "the same as -x NAME=VALUE",
     [](OptionUse& use) { use.app.job_variables.push_back(read::name_and_value(use)); }},
    {Group::environment, "--mca --gmca --omca --gomca", Value::name_and_value, "KEY VALUE",
     "the same as -x OMPI_MCA_KEY=VALUE; the keys that steer mpirun are honoured",
     add_mca_parameter},
    {Group::environment, "--env-remove", Value::variable, "GLOB",
     "remove the inherited variables that match",
     [](OptionUse& use) { use.job.settings.removed_variables.push_back(use.value); }},

    {Group::hosts, "-H -host -hosts", Value::host, "LIST",
     "hosts to run on, such as a:4,b:4 or n[01-04,07]",
     read::host_list},
    {Group::hosts, "-f -hostfile -machinefile", Value::file, "FILE",
     "read hosts from a file, one a line",
     read::host_file},
    {Group::hosts, "--nodes", Value::text, "N",
     "spread the tasks over the first N hosts",
     read::nodes},
    {Group::hosts, "--ppn -npernode --ntasks-per-node -perhost", Value::text, "N",
     "tasks on each host",
     read::tasks_per_node},
    {Group::hosts, "--oversubscribe", Value::none, "",
     "lift stated slot limits, and let bound tasks share cores",
     [](OptionUse& use) { use.job.placement.oversubscribe = true; }},
    {Group::hosts, "--launcher -bootstrap", Value::choice, "NAME",
     "what starts jobshell on the other hosts",
     choose_launcher, launcher_choices},
    {Group::hosts, "--join", Value::none, "",
     "form one job with the jobshells that an outer launcher started, one on each node",
     [](OptionUse& use) { use.job.hosts.join = true; }},

    {Group::placement, "--map-by", Value::choice, "POLICY",
     "what consecutive ranks are dealt over; takes :PE=N, :span and :oversubscribe",
     [](OptionUse& use) { policies::map_by(use); }, policies::map_choices},
    {Group::placement, "--rank-by", Value::choice, "POLICY",
     "the order in which the mapped tasks are numbered; takes :span and :fill",
     [](OptionUse& use) { policies::rank_by(use); }, policies::rank_choices},
    {Group::placement, "--bind-to", Value::choice, "LEVEL",
     "what each task is bound to; takes :N and :overload-allowed",
     [](OptionUse& use) { policies::bind_to(use); }, policies::bind_choices},
    {Group::placement, "--ranks-per-gpu", Value::text, "N",
     "let N neighbouring tasks share each GPU",
     [](OptionUse& use) { use.job.placement.ranks_per_gpu = read::count(use); }},
    {Group::placement, "--membind", Value::choice, "POLICY",
     "how each task's memory is laid on its NUMA nodes",
     choose_memory_policy, "local interleave none"},
    {Group::placement, "--report-bindings", Value::none, "",
     "say on stderr what each rank is bound to, and run",
     [](OptionUse& use) { use.job.settings.report_bindings = true; }},
    {Group::placement, "--display-map -print-rank-map --display-devel-map", Value::none, "",
     "say on stderr where each rank runs, and run",
     [](OptionUse& use) { use.job.settings.display_map = true; }},
    {Group::placement, "--display-allocation --display-devel-allocation", Value::none, "",
     "list the hosts and their slots on stderr, and run",
     [](OptionUse& use) { use.job.display_allocation = true; }},

    {Group::stdio, "-l --label-io --tag-output -prepend-rank", Value::none, "",
     "begin each line of output with its rank",
     [](OptionUse& use) { use.job.settings.stdio.label = true; }},
    {Group::stdio, "--output", Value::file, "TEMPLATE",
     "write standard output to files, such as out.{{rank}}",
     choose_output_file},
    {Group::stdio, "--error", Value::file, "TEMPLATE",
     "write standard error to files",
     read::error_file},
    {Group::stdio, "--stdin", Value::choice, "WHO",
     "who reads standard input: one rank, every rank or nobody",
     read::input, "0 all none"},

    {Group::job, "-o --setopt", Value::setting, "KEY[=VALUE]",
     "set a shell option",
     [](OptionUse& use) { use.command.settings.push_back(use.value); }},
    {Group::job, "--config", Value::file, "FILE",
     "read this config on top of the site's and the user's",
     [](OptionUse& use) { use.command.config_file = use.value; }},
    {Group::job, "--timeout", Value::text, "TIME",
     "end the job after this long, such as 90, 90s, 5m or 1.5h",
     choose_time_limit},
    {Group::job, "--keep-going", Value::none, "",
     "a failed task does not end the others",
     [](OptionUse& use) { use.job.settings.keep_going = true; }},
    {Group::job, "--with-ft", Value::choice, "MODE",
     "as --keep-going, with the MPI set up to survive failed ranks",
     choose_fault_tolerance, "ulfm"},
    {Group::job, "--universe-size -usize", Value::text, "N",
     "MPI_UNIVERSE_SIZE; by default the slots of the hosts, else this machine's cores",
     choose_universe_size},
    {Group::job, "--pool", Value::none, "",
     "run PROGRAM once, and share the hosts out among the jobs that it starts",
     [](OptionUse& use) { use.command.action = Action::pool; }},
    {Group::job, "--report", Value::file, "FILE",
     "write each rank's result as JSON; - is standard output",
     [](OptionUse& use) { use.job.report_file = use.value; }},
    {Group::job, "--summary", Value::none, "",
     "at the end, say what the job used and whether it was balanced",
     [](OptionUse& use) { use.job.settings.summarises = true; }},

    {Group::about, "--dry-run", Value::attached_choice, "[=json]",
     "show the plan and start nothing",
     choose_dry_run, "json"},
    {Group::about, "--ps", Value::attached_choice, "[=json]",
     "list the ranks of a running job",
     choose_ps, "json"},
    {Group::about, "--stacks", Value::attached_choice, "[=json|svg]",
     "show where the ranks of a running job are, with equal call stacks merged",
     choose_stacks, "json svg"},
    {Group::about, "--job", Value::text, "ID",
     "the job for --ps and --stacks, by its JOBSHELL_JOB_ID or SLURM_JOB_ID",
     [](OptionUse& use) { use.command.job_id = use.value; }},
    {Group::about, "-v --verbose", Value::none, "",
     "say what was chosen and why",
     [](OptionUse& use) { use.job.verbose = true; }},
    {Group::about, "-h --help", Value::attached_choice, "[=all]",
     "show the everyday options, or all",
     choose_help, "all"},
    {Group::about, "-V --version", Value::none, "",
     "show the version",
     [](OptionUse& use) { use.command.action = Action::version; }},
};
// clang-format on

} // namespace

std::span<const Option> own_options() {
    return own_table;
}

} // namespace jobshell
