// The options of IBM's jsrun, with the defaults of OLCF's Summit.

#include "shell/cli/option_values.hpp"
#include "shell/plan/policies.hpp"

#include <algorithm>

namespace jobshell {
namespace {

namespace read = option_values;
using Group = Option::Group;
using Value = Option::Value;

// Under any name, a resource-set option switches the job to jsrun's resource sets.
JobRequest& in_sets(OptionUse& use) {
    policies::follow_style(use, BindingStyle::resource_sets);
    use.command.rules = Dialect::jsrun;
    return use.job;
}

uint32_t count_or_all(const OptionUse& use, std::string_view all) {
    return same_ignoring_case(use.value, all) ? even_share : read::count(use);
}

void choose_binding(OptionUse& use) {
    PlacementRequest& placement = in_sets(use).placement;
    std::vector<std::string> parts = split(lower_case(use.value), ':');
    const bool threads = std::erase(parts, "smt") > 0;
    const std::string kind = parts.empty() ? "" : parts[0];
    const bool packs = kind == "packed" || kind == "proportional-packed";
    const auto count = parts.size() == 2 ? read::positive(parts[1]) : 1;
    if (packs ? !count || parts.size() > 2 : (kind != "rs" && kind != "none") || parts.size() > 1)
        read::refuse(use, "packed:N, packed:smt:N, proportional-packed:N, rs or none");
    placement.bind_to = kind == "none" ? Level::none : threads ? Level::hwthread : Level::core;
    placement.bind_count = packs ? count.value_or(1) : 0;
    placement.picking = kind == "proportional-packed" ? PlacementRequest::Picking::balanced
                                                      : PlacementRequest::Picking::in_order;
}

void choose_distribution(OptionUse& use) {
    const auto turn = read::tasks_per_turn(lower_case(use.value));
    if (!turn)
        read::refuse(use, "packed, cyclic or plane:N");
    in_sets(use).placement.tasks_per_turn = *turn;
}

void choose_priorities(OptionUse& use) {
    bool beside_gpus = false;
    for (const std::string& pair : split(lower_case(use.value), ',')) {
        const auto ends = split(pair, '-');
        const auto is_resource = [](const std::string& end) {
            return end == "cpu" || end == "gpu" || end == "mem" || end == "memory";
        };
        if (ends.size() != 2 || !std::ranges::all_of(ends, is_resource))
            read::refuse(use, "pairs such as gpu-cpu,cpu-mem,cpu-cpu");
        beside_gpus |= ends[0] == "gpu" || ends[1] == "gpu";
    }
    in_sets(use).placement.follows_gpus = beside_gpus;
}

void withhold_variable(OptionUse& use) {
    if (use.value == "CUDA_VISIBLE_DEVICES")
        use.job.placement.names_gpus = false;
    use.job.settings.removed_variables.push_back(use.value);
}

void read_spectrum_options(OptionUse& use) {
    use.job.settings.has_spectrum_options = true;
    if (use.value == "none" || use.value == "off")
        use.read({"-disable_gpu_hooks"});
    else
        use.read(read::quoted_words(use.value), Dialect::mpirun);
}

// A task's pid is not known when its file is opened, so the rank stands in for it.
std::string jsrun_file_pattern(const OptionUse& use) {
    return read::pattern(
        use, {{'t', "{{rank}}"}, {'p', "{{rank}}"}, {'h', "{{host}}"}, {'j', "{{job}}"}});
}

void choose_stdio_mode(OptionUse& use) {
    const std::string mode =
        use.value == "prepend" ? "prepended" : read::one_of(use, "collected prepended individual");
    use.job.settings.stdio.label = mode == "prepended";
    use.command.files_by_rank = mode == "individual";
}

// clang-format off
constexpr Option jsrun_table[] = {
    {Group::placement, "--nrs !-n", Value::text, "N",
     "resource sets in all, or ALL_HOSTS; by default as many as fit",
     [](OptionUse& use) { in_sets(use).mapping.sets.total = count_or_all(use, "ALL_HOSTS"); }},
    {Group::placement, "--rs_per_host -r", Value::text, "N",
     "resource sets on each host",
     [](OptionUse& use) { in_sets(use).mapping.sets.per_host = read::count(use); }},
    {Group::placement, "--rs_per_socket !-K", Value::text, "N",
     "resource sets on each socket",
     [](OptionUse& use) { in_sets(use).placement.sets_per_socket = read::count(use); }},
    {Group::placement, "--tasks_per_rs -a", Value::text, "N",
     "tasks in each set",
     [](OptionUse& use) { in_sets(use).placement.tasks_per_set = read::count(use); }},
    {Group::placement, "-p !--np", Value::text, "N",
     "tasks in all",
     [](OptionUse& use) { in_sets(use).mapping.sets.tasks = read::count(use); }},
    {Group::placement, "--cpu_per_rs !-c", Value::text, "N",
     "cores in each set, or ALL_CPUS; by default 1",
     [](OptionUse& use) { in_sets(use).placement.set_size = count_or_all(use, "ALL_CPUS"); }},
    {Group::placement, "--gpu_per_rs !-g", Value::text, "N",
     "GPUs in each set, or ALL_GPUS",
     [](OptionUse& use) {
         in_sets(use).placement.gpus_per_set = use.value == "0" ? 0 : count_or_all(use, "ALL_GPUS");
     }},
    {Group::placement, "--bind -b", Value::choice, "HOW",
     "what each task gets of its set; by default packed:1",
     choose_binding, "packed:N packed:smt:N proportional-packed:N rs none"},
    {Group::placement, "--launch_distribution !-d", Value::choice, "HOW",
     "how ranks are dealt to the sets",
     choose_distribution, "packed cyclic plane:N"},
    {Group::placement, "--latency_priority !-l", Value::choice, "LIST",
     "what to keep close together",
     choose_priorities, "gpu-cpu cpu-cpu cpu-mem"},
    {Group::placement, "--erf_input", Value::file, "FILE",
     "each rank's host, CPUs and GPUs, from an explicit resource file",
     [](OptionUse& use) { in_sets(use).explicit_sets.path = use.value; }},
    {Group::placement, "--print_placement", Value::text, "0|1",
     "the same as --report-bindings",
     [](OptionUse& use) { use.job.settings.report_bindings = use.value != "0"; }},
    {Group::hosts, "--exclude_hosts !-x", Value::host, "LIST",
     "leave out these hosts, by name or by number from 1",
     [](OptionUse& use) { use.job.settings.excluded_hosts.push_back(use.value); }},

    {Group::environment, "-E !--env", Value::variable, "NAME[=VALUE]",
     "set a variable, or pass on the caller's",
     [](OptionUse& use) { use.app.job_variables.push_back(read::variable(use)); }},
    {Group::environment, "--env_no_propagate !-D", Value::variable, "NAME",
     "keep a variable from the tasks",
     withhold_variable},
    {Group::environment, "--smpiargs -M", Value::text_or_empty, "WORDS",
     "options of Spectrum MPI's mpirun, such as -gpu",
     read_spectrum_options},
    {Group::app, "--chdir !-h", Value::directory, "DIR",
     "working directory",
     [](OptionUse& use) { use.app.directory = use.value; }},

    {Group::stdio, "--stdio_stdout !-o", Value::file, "FILE",
     "write standard output here; %t is the rank, %h the host and %j the job",
     [](OptionUse& use) { use.job.settings.stdio.output_template = jsrun_file_pattern(use); }},
    {Group::stdio, "--stdio_stderr -k", Value::file, "FILE",
     "write standard error here",
     [](OptionUse& use) { use.job.settings.stdio.error_template = jsrun_file_pattern(use); }},
    {Group::stdio, "--stdio_mode !-e", Value::choice, "MODE",
     "one stream, ranks before its lines, or files for each rank",
     choose_stdio_mode, "collected prepended individual"},
    {Group::stdio, "--stdin_rank -I", Value::text, "RANK",
     "the same as --stdin",
     read::input},
    {Group::job, "--exit_on_error -X", Value::choice, "0|1",
     "0 is the same as --keep-going",
     [](OptionUse& use) { use.job.settings.keep_going = read::one_of(use, "0 1") == "0"; }, "0 1"},
    {Group::about, "!--usage", Value::none, "",
     "the same as --help",
     [](OptionUse& use) { use.command.action = CommandLine::Action::help; }},

    {Group::inert, "--memory_per_rs !-m --progress !-Z --use_spindle !-L", Value::text, "", ""},

    {Group::refused, "--immediate !-i", Value::none, "",
     "end the line with &, and run the script under jobshell --pool"},
    {Group::refused,
     "--appfile !-f --use_resource --use_resources !-U --save_resources !-S --erf_output "
     "--allocate_only !-A --use_reservation !-J --launch_node_task !-H", Value::none, "",
     "jobshell keeps no resources between jobs; --erf_input places any ranks and apps"},
    {Group::refused, "--stdio_input !-t", Value::none, "",
     "give the file as standard input, with <"},
    {Group::refused, "--env_eval !-F --pre_post_exec !-P", Value::none, "",
     "run the program from a script that does it"},
};
// clang-format on

} // namespace

std::span<const Option> jsrun_options() {
    return jsrun_table;
}

} // namespace jobshell
