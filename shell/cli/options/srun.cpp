// The options of Slurm's srun. One that is missing here, or that throws, is left to the real srun.

#include "shell/cli/option_values.hpp"
#include "shell/placement/gpu_rule.hpp"
#include "support/host_ranges.hpp"

#include <fmt/core.h>

#include <utility>

namespace jobshell {
namespace {

namespace read = option_values;
using Group = Option::Group;
using Value = Option::Value;

// "2" or "2-4"
void choose_node_range(OptionUse& use) {
    const size_t dash = use.value.find('-');
    use.command.step.fewest_nodes = read::count({use.flag, use.value.substr(0, dash)});
    use.job.mapping.distribution.nodes = read::count({use.flag, use.value.substr(dash + 1)});
}

// A value with a slash names a file.
std::vector<std::string> listed_nodes(const OptionUse& use) {
    if (use.value.find('/') == std::string::npos)
        return expand_ranges(use.value);
    HostList hosts;
    hosts.add_file(use.value);
    return hosts.names();
}

void skip_nodes(OptionUse& use) {
    use.command.step.skipped_nodes = use.value == "0" ? 0 : read::count(use);
}

// "NODES[:SOCKETS[:CORES]][,Pack|NoPack]"
void choose_task_distribution(OptionUse& use) {
    std::vector<std::string> levels = split(replaced(lower_case(use.value), ",nopack", ""), ':');
    levels.resize(std::max<size_t>(levels.size(), 3), "*");
    const auto is_block = [](const std::string& level) { return level == "block" || level == "*"; };
    const auto plane = levels[0].starts_with("plane=") ? read::positive(levels[0].substr(6))
                       : levels[0] == "cyclic"         ? 1
                                                       : std::optional<uint32_t>();
    if ((!plane && !is_block(levels[0])) || (!is_block(levels[1]) && levels[1] != "cyclic") ||
        (!is_block(levels[2]) && levels[2] != levels[1]) || levels.size() > 3)
        read::refuse(use, "block, cyclic or plane=N, and after a colon block or cyclic");
    use.job.mapping.distribution.cyclic = plane.has_value();
    use.job.mapping.distribution.plane_size = plane.value_or(1);
    use.job.mapping.keeps_allocations_order = false;
    if (levels[1] != "*")
        use.command.step.spreads_over_sockets = levels[1] == "cyclic";
}

void choose_gpu_binding(OptionUse& use) {
    std::string binding = use.value.substr(use.value.starts_with("verbose,") ? 8 : 0);
    if (binding == "none")
        binding.clear();
    else
        parse_gpu_rule(binding);
    use.command.step.gpu_binding = binding;
}

// --gpu-bind wins over the binding that such a count implies.
void imply_gpu_binding(OptionUse& use, const char* kind) {
    const uint32_t count = read::count({use.flag, use.value.substr(use.value.rfind(':') + 1)});
    if (!use.command.stated.contains("--gpu-bind"))
        use.command.step.gpu_binding = fmt::format("{}:{}", kind, count);
}

// "gpu" or "gpu:2". A type of GPU is for Slurm to pick.
void choose_generic_resources(OptionUse& use) {
    const auto count = use.value == "gpu"              ? 1
                       : use.value.starts_with("gpu:") ? read::positive(use.value.substr(4))
                                                       : std::optional<uint32_t>();
    if (!count)
        read::refuse(use, "gpu:N");
    use.command.step.gpus_per_node = count;
}

void choose_hint(OptionUse& use) {
    StepOptions& step = use.command.step;
    step.skips_hwthreads = read::one_of(use, "nomultithread multithread") == "nomultithread";
    if (step.cpu_binding.empty() && !use.command.stated.contains("--cpu-bind"))
        step.cpu_binding = "thread";
}

// "ALL", "NONE", or a list that may begin with ALL.
void choose_exports(OptionUse& use) {
    use.command.step.exports_all = false;
    for (const std::string& entry : split(use.value, ',')) {
        if (same_ignoring_case(entry, "all"))
            use.command.step.exports_all = true;
        else if (!same_ignoring_case(entry, "none") && !entry.empty())
            use.app.job_variables.push_back(read::variable({use.flag, entry}));
    }
}

void choose_mpi_plugin(OptionUse& use) {
    if (!use.value.starts_with("pmix") && read::one_of(use, "pmix pmi2 cray_shasta none") == "none")
        use.read({"-o", "mpi=none", "-o", "pmix=off", "-o", "pmi=off"});
}

// "MINUTES", "M:S", "H:M:S", "DAYS-H", "DAYS-H:M" or "DAYS-H:M:S"; 0 for none.
void choose_step_time(OptionUse& use) {
    const size_t dash = use.value.find('-');
    const std::vector<std::string> parts = split(use.value.substr(dash + 1), ':');
    const auto number = [&](const std::string& text) {
        const auto value = parse_unsigned(text);
        if (!value || *value > max_job_ranks || parts.empty() || parts.size() > 3)
            read::refuse(use, "a time such as 90 (minutes), 1:30:00 or 2-12");
        return *value;
    };
    const bool has_days = dash != std::string::npos;
    uint64_t seconds = has_days ? number(use.value.substr(0, dash)) * 24 * 3600 : 0;
    uint64_t unit = has_days || parts.size() == 3 ? 3600 : 60;
    for (const std::string& part : parts)
        seconds += number(part) * std::exchange(unit, unit / 60);
    use.read({"--timeout", std::to_string(seconds)});
}

// Errors go to the same file, unless they have their own.
void choose_step_output(OptionUse& use) {
    if (parse_unsigned(use.value))
        read::refuse(use, "a file, all or none");
    const std::string file = use.value == "none"  ? "/dev/null"
                             : use.value == "all" ? ""
                                                  : use.value;
    Stdio& stdio = use.job.settings.stdio;
    (use.flag.ends_with('e') || use.flag.ends_with("error") ? stdio.error_template
                                                            : stdio.output_template) = file;
    stdio.merges_error = !stdio.output_template.empty() && !use.command.stated.contains("--error");
    use.command.step.has_file_patterns = true;
}

// sbatch passes its choice on as one letter.
void choose_open_mode(OptionUse& use) {
    use.job.settings.stdio.appends =
        use.value == "a" || (use.value != "t" && read::one_of(use, "append truncate") == "append");
}

void refuse_memory_limit(OptionUse& use) {
    if (use.value != "0")
        throw Error(use.flag + " is not supported: only Slurm can enforce a limit");
}

void choose_limits(OptionUse& use) {
    if (!use.value.empty() && !same_ignoring_case(use.value, "all"))
        read::refuse(use, "ALL");
}

void choose_bad_exit(OptionUse& use) {
    use.job.settings.keep_going = !use.value.empty() && read::one_of(use, "0 1") == "0";
}

// clang-format off
constexpr Option srun_table[] = {
    {Group::hosts, "!--nodes !-N", Value::text, "N[-M]",
     "the number of nodes; by default all of the job's, if there are tasks enough",
     choose_node_range},
    {Group::hosts, "!--nodelist !-w", Value::host, "LIST",
     "nodes that the step must have",
     [](OptionUse& use) { use.command.step.required_nodes = listed_nodes(use); }},
    {Group::hosts, "--nodelist -w", Value::host, "LIST",
     "the same as -H",
     [](OptionUse& use) { use.read({"-H", join(listed_nodes(use), ",")}); }},
    {Group::hosts, "--exclude !-x", Value::host, "LIST",
     "nodes to leave out",
     [](OptionUse& use) { use.job.settings.excluded_hosts = listed_nodes(use); }},
    {Group::hosts, "!--relative !-r", Value::text, "N",
     "begin at this node of the job, counted from 0",
     skip_nodes},
    {Group::hosts, "--distribution !-m", Value::choice, "HOW",
     "how ranks are dealt to nodes, and after a colon to sockets",
     choose_task_distribution, "block cyclic plane=N"},
    {Group::hosts, "--overcommit -O", Value::none, "",
     "allow more tasks than CPUs",
     [](OptionUse& use) { use.job.placement.oversubscribe = true; }},
    {Group::hosts, "--tasks-per-node", Value::text, "N",
     "the same as --ntasks-per-node",
     read::tasks_per_node},
    {Group::hosts, "--exact --exclusive", Value::none, "",
     "share no CPU or GPU with other steps; that takes a --pool, or Slurm",
     [](OptionUse& use) { use.command.step.is_exact = true; }},
    {Group::hosts, "!--overlap", Value::none, "",
     "share CPUs and GPUs with other steps",
     [](OptionUse& use) { use.command.step.overlaps = true; }},

    {Group::placement, "--cpus-per-task !-c", Value::text, "N",
     "bind each task to N CPUs",
     [](OptionUse& use) { read::settle(use, use.command.step.cpus_per_task, read::count(use)); }},
    {Group::placement, "!--cpu-bind --cpu_bind", Value::choice, "POLICY",
     "what each task is bound to",
     read::cpu_binding, "cores threads sockets ldoms none map_cpu:LIST mask_cpu:LIST"},
    {Group::placement, "!--mem-bind --mem_bind", Value::choice, "POLICY",
     "where each task's memory lies",
     read::memory_binding, "local none"},
    {Group::placement, "--hint", Value::choice, "HINT",
     "whether a CPU is a core or a hardware thread",
     choose_hint, "nomultithread multithread"},
    {Group::placement, "--threads-per-core --ntasks-per-core", Value::text, "1",
     "the same as --hint=nomultithread",
     [](OptionUse& use) {
         read::one_of(use, "1");
         use.read({"--hint", "nomultithread"}, Dialect::srun);
     }},
    {Group::placement, "!--gpus-per-task", Value::text, "N",
     "give each task N of the job's GPUs",
     [](OptionUse& use) { imply_gpu_binding(use, "per_task"); }},
    {Group::placement, "--ntasks-per-gpu", Value::text, "N",
     "let N tasks share each GPU",
     [](OptionUse& use) { imply_gpu_binding(use, "single"); }},
    {Group::placement, "--gpu-bind", Value::choice, "POLICY",
     "which of its node's GPUs each task sees",
     choose_gpu_binding, "closest single:N per_task:N map_gpu:LIST mask_gpu:LIST none"},
    {Group::placement, "--gpus-per-node", Value::text, "N",
     "the GPUs that the tasks of each node share",
     [](OptionUse& use) { use.command.step.gpus_per_node = read::count(use); }},
    {Group::placement, "--gres", Value::text, "gpu:N",
     "the same as --gpus-per-node",
     choose_generic_resources},
    {Group::placement, "!--gpus !-G", Value::text, "N",
     "GPUs in all, divided evenly among the nodes",
     [](OptionUse& use) { use.command.step.gpus_in_all = read::count(use); }},

    {Group::app, "--chdir !-D", Value::directory, "DIR",
     "working directory",
     [](OptionUse& use) { use.app.directory = use.value; }},
    {Group::app, "--multi-prog", Value::none, "",
     "PROGRAM is a file with a line of ranks, program and arguments for each app",
     [](OptionUse& use) { use.command.step.is_multi_prog = true; }},
    {Group::environment, "--export", Value::variable, "LIST",
     "ALL or NONE of the caller's variables, and NAME[=VALUE] for more",
     choose_exports},
    {Group::environment, "--job-name !-J", Value::text, "NAME",
     "the tasks' SLURM_JOB_NAME",
     [](OptionUse& use) { use.app.job_variables.push_back({"SLURM_JOB_NAME", use.value, use.flag}); }},

    {Group::stdio, "--label", Value::none, "",
     "the same as -l",
     [](OptionUse& use) { use.job.settings.stdio.label = true; }},
    {Group::stdio, "--unbuffered -u", Value::none, "",
     "the same as -o pty",
     [](OptionUse& use) { use.command.settings.emplace_back("pty=on"); }},
    {Group::stdio, "!--output !-o", Value::file, "FILE",
     "write output here; %j is the job, %t the rank and %N the node",
     choose_step_output},
    {Group::stdio, "!--error !-e", Value::file, "FILE",
     "write standard error here",
     choose_step_output},
    {Group::stdio, "--input !-i", Value::choice, "WHO",
     "who reads standard input",
     read::input, "all none 0"},
    {Group::stdio, "--open-mode", Value::choice, "MODE",
     "what becomes of output files that exist",
     choose_open_mode, "append truncate"},

    {Group::job, "--kill-on-bad-exit !-K", Value::attached_choice, "[=0|1]",
     "a failed task ends the others",
     choose_bad_exit, "0 1"},
    {Group::job, "--time !-t", Value::text, "TIME",
     "end the job after so many minutes, or H:M:S",
     choose_step_time},
    {Group::job, "--wait -W", Value::text, "0",
     "no task is ended because another has finished",
     [](OptionUse& use) { read::one_of(use, "0"); }},
    {Group::job, "--mem", Value::text, "0",
     "all of the job's memory; only Slurm can enforce a limit",
     refuse_memory_limit},
    {Group::job, "--propagate", Value::attached_choice, "[=ALL]",
     "tasks get the caller's resource limits, as they do anyway",
     choose_limits, "ALL"},
    {Group::job, "--mpi", Value::choice, "PLUGIN",
     "none serves no MPI; under the others each MPI gets what it needs",
     choose_mpi_plugin, "pmix pmi2 none"},

    {Group::inert, "--overlap !--oversubscribe !-s !--quiet -Q --disable-status !-X",
     Value::none, "", ""},
    // These choose an allocation, and the job has one.
    {Group::inert, "!--account !-A !--partition !-p !--qos !-q !--reservation !--comment !--mail-type "
     "!--mail-user !--wckey", Value::text, "", ""},

    {Group::refused, "--pty --jobid --container --mem-per-cpu --mem-per-gpu --het-group "
     "--task-prolog --task-epilog --bcast --cpu-freq --gpu-freq !--hold !-H !--version !-V",
     Value::none, "",
     "only Slurm can honour it"},
};
// clang-format on

} // namespace

std::span<const Option> srun_options() {
    return srun_table;
}

} // namespace jobshell
