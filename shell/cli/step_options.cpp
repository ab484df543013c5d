#include "shell/cli/srun.hpp"
#include "shell/placement/gpu_rule.hpp"
#include "shell/placement/placement.hpp"
#include "shell/schedulers/slurm.hpp"

#include <fmt/core.h>

namespace jobshell {
namespace {

// The variables that srun reads in place of an option, beyond those that describe the allocation.
constexpr std::pair<const char*, const char*> srun_input_variables[] = {
    {"SLURM_CPU_BIND", "--cpu-bind"}, {"SLURM_MEM_BIND", "--mem-bind"},
    {"SLURM_HINT", "--hint"},         {"SRUN_EXPORT_ENV", "--export"},
    {"SLURM_EXPORT_ENV", "--export"}, {"SLURM_KILL_BAD_EXIT", "--kill-on-bad-exit"},
    {"SLURM_MPI_TYPE", "--mpi"},      {"SLURM_OPEN_MODE", "--open-mode"},
    {"SLURM_REMOTE_CWD", "--chdir"},  {"SLURM_WORKING_DIR", "--chdir"},
    {"SLURM_STDINMODE", "--input"},   {"SLURM_STDERRMODE", "--error"},
    {"SLURM_STDOUTMODE", "--output"}, {"SRUN_ERROR", "--error"},
    {"SRUN_OUTPUT", "--output"},      {"SLURM_STEP_GRES", "--gres"},
    {"SLURM_TIMELIMIT", "--time"},    {"SLURM_WAIT", "--wait"}};
constexpr std::pair<const char*, const char*> srun_input_flags[] = {
    {"SLURM_LABELIO", "--label"},
    {"SLURM_OVERCOMMIT", "--overcommit"},
    {"SLURM_OVERLAP", "--overlap"},
    {"SLURM_UNBUFFEREDIO", "--unbuffered"}};

// Slurm's own variables, and those that it sets on each node, stay.
void withhold_callers_variables(JobSettings& settings, const Environment& callers) {
    for (const auto& [name, value] : callers)
        if (!name.starts_with("SLURM") && !name.ends_with("_VISIBLE_DEVICES") && name != "TMPDIR" &&
            name != "GPU_DEVICE_ORDINAL" && name != "ZE_AFFINITY_MASK")
            settings.removed_variables.push_back(name);
    settings.searches_callers_path = true;
}

// What %LETTER stands for, padded to `width`. Outside Slurm, the job is jobshell's own.
std::optional<std::string> pattern_meaning(char letter, size_t width,
                                           const Environment& environment) {
    const auto variable = [&](const char* name, const std::string& otherwise) {
        const std::string value = lookup(environment, name).value_or(otherwise);
        return parse_unsigned(value) ? fmt::format("{:0>{}}", value, width) : value;
    };
    switch (letter) {
    case '%':
        return "%";
    case 'j':
        return variable("SLURM_JOB_ID", "{{job}}");
    case 'A':
        return variable("SLURM_ARRAY_JOB_ID", variable("SLURM_JOB_ID", "{{job}}"));
    case 'a':
        return variable("SLURM_ARRAY_TASK_ID", "4294967294");
    case 'x':
        return lookup(environment, "SLURM_JOB_NAME").value_or("jobshell");
    case 'u':
        return variable("SLURM_JOB_USER", variable("USER", ""));
    case 't':
        return width > 1 ? fmt::format("{{{{rank:{}}}}}", width) : "{{rank}}";
    case 'N':
        return "{{host}}";
    case 'n':
        if (width <= 1)
            return "{{node}}";
        [[fallthrough]];
    case 'J':
    case 's':
        throw Error(fmt::format("only Slurm can fill in this %{} of a file's name", letter));
    default:
        return std::nullopt;
    }
}

// A % that begins none of srun's patterns stays as it is.
std::string with_patterns_filled(std::string_view name, const Environment& environment) {
    std::string text;
    while (!name.empty()) {
        const size_t letter =
            name[0] == '%' ? name.find_first_not_of("0123456789", 1) : name.size();
        const uint64_t width = parse_unsigned(name.substr(1, letter - 1)).value_or(0);
        const auto meaning =
            letter < name.size()
                ? pattern_meaning(name[letter], std::min<uint64_t>(width, 9), environment)
                : std::nullopt;
        text += meaning.value_or(std::string(1, name[0]));
        name.remove_prefix(meaning ? letter + 1 : 1);
    }
    return text;
}

void fill_file_patterns(CommandLine& command, Environment environment) {
    const AppRequest& app = command.job.apps[0];
    for (const Assignment& variable : app.job_variables)
        if (variable.name == "SLURM_JOB_NAME" && variable.value)
            environment[variable.name] = *variable.value;
    Stdio& stdio = command.job.settings.stdio;
    for (std::string* file : {&stdio.output_template, &stdio.error_template}) {
        *file = with_patterns_filled(*file, environment);
        // srun opens a single file itself, and leaves the others to the nodes, after --chdir.
        const bool is_on_nodes =
            std::ranges::any_of(std::array{"{{rank", "{{node", "{{host"}, [&](const char* mark) {
                return file->find(mark) != std::string::npos;
            });
        if (command.dialect == Dialect::srun && is_on_nodes && !file->starts_with('/') &&
            !app.directory.empty())
            file->insert(0, app.directory + "/");
    }
}

// The other nodes are taken to be like that of the batch script.
bool slurm_counts_hwthreads(const Environment& environment) {
    const auto cpus = parse_unsigned(lookup(environment, "SLURM_CPUS_ON_NODE").value_or(""));
    Topology topology(false);
    return cpus && *cpus == count_objects(topology, Level::hwthread) &&
           *cpus > count_objects(topology, Level::core);
}

// `is_granted` says that Slurm has set the CPUs aside, so that binding to them is only a wish.
void bind_cpus(CommandLine& command, TaskShare& share, bool is_granted,
               const Environment& environment) {
    JobRequest& job = command.job;
    const StepOptions& step = command.step;
    const bool skips_hwthreads =
        step.skips_hwthreads || lookup(environment, "SLURM_THREADS_PER_CORE") == "1";
    const std::string level =
        step.cpu_binding == "thread" && skips_hwthreads ? "core" : step.cpu_binding;
    if (level == "thread" && share.cpus == 0 && command.policies.style) // after --depth
        policies::bind_to({{"--cpu-bind", "rr"}, job, command.policies});
    else if (!level.empty() && (level != "core" || share.cpus == 0))
        policies::bind_to({{"--cpu-bind", replaced(level, "thread", "hwthread") +
                                              (is_granted ? ":overload-allowed" : "")},
                           job,
                           command.policies});
    share.binds_cpus |= !level.empty();
    share.binds_cpus &= job.placement.bind_to != Level::none && job.placement.pins.empty();
    if (!share.binds_cpus)
        return;
    if (share.cpus > 0 && (!is_granted || level == "thread"))
        for (AppRequest& app : job.apps)
            app.cores_per_task = app.cores_per_task > 0 ? app.cores_per_task : share.cpus;
    if (command.policies.style)
        return;
    const bool is_sruns = job.is_slurm_step && is_granted;
    const bool job_fills_sockets =
        lookup(environment, "SLURM_DISTRIBUTION").value_or("").find(":block") != std::string::npos;
    if (step.spreads_over_sockets.value_or(is_sruns && !job_fills_sockets))
        job.placement.picking = PlacementRequest::Picking::spread;
    if (is_sruns && share.cpus > 0 && !skips_hwthreads)
        job.placement.counts_hwthreads = slurm_counts_hwthreads(environment);
}

void give_each_task_gpus(JobRequest& job, uint32_t gpus, uint32_t sharers) {
    job.placement.ranks_per_gpu = sharers;
    for (AppRequest& app : job.apps)
        app.gpus_per_task = gpus;
}

// A step that has only some of a node's GPUs claims them, as -g does, so that a pool counts them.
void claim_gpus(CommandLine& command, const TaskShare& share, const Environment& environment,
                bool in_pool) {
    JobRequest& job = command.job;
    std::optional<uint32_t> per_node = command.step.gpus_per_node;
    if (const auto in_all = command.step.gpus_in_all) {
        const uint32_t nodes = job.mapping.distribution.nodes.value_or(1);
        if (*in_all % nodes != 0)
            throw Error("--gpus does not divide evenly among the step's nodes");
        job.mapping.distribution.nodes = nodes;
        per_node = *in_all / nodes;
    }
    const GpuRule rule = share.gpu_binding.empty() ? GpuRule() : parse_gpu_rule(share.gpu_binding);
    const auto count = static_cast<uint32_t>(std::min<uint64_t>(rule.count, max_node_ranks));
    if (in_pool && rule.kind == GpuRule::Kind::per_task)
        return give_each_task_gpus(job, count, 1);
    if (in_pool && rule.kind == GpuRule::Kind::single)
        return give_each_task_gpus(job, 1, count);
    if (!per_node ||
        (!in_pool && lookup(environment, "SLURM_GPUS_ON_NODE") == std::to_string(*per_node)))
        return;
    if (!share.gpu_binding.empty())
        throw Error("only Slurm can bind tasks within a part of the job's GPUs");
    give_each_task_gpus(job, *per_node, max_node_ranks);
}

} // namespace

void read_srun_variables(CommandLine& command, const Environment& environment) {
    const auto read = [&](const std::string& word) {
        read_options(std::vector{word}, command, command.job.apps[0], Dialect::srun);
    };
    for (const auto& [name, option] : srun_input_variables)
        if (const std::string value = lookup(environment, name).value_or("");
            !value.empty() && !command.stated.contains(option))
            read(fmt::format("{}={}", option, value));
    for (const auto& [name, option] : srun_input_flags)
        if (lookup(environment, name).value_or("0") != "0")
            read(option);
}

void apply_step_options(CommandLine& command, const Caller& caller) {
    JobRequest& job = command.job;
    const StepOptions& step = command.step;
    const Environment& environment = caller.environment;
    const bool in_pool = environment.contains(pool_variable);
    job.is_slurm_step = command.dialect == Dialect::srun;
    if (job.is_slurm_step) {
        if (job.apps.size() > 1)
            throw Error("only Slurm can run a heterogeneous step");
        if (step.overlaps && in_pool)
            throw Error("a pool's jobs cannot overlap");
        for (const auto& [name, value, option] : job.apps[0].job_variables)
            if (option == "--export" && step.exports_all && value &&
                lookup(environment, name).value_or(*value) != *value)
                throw Error("under --export=ALL, srun may prefer the caller's " + name);
        job.settings.exit_rules.ends_with_mpi_rank = true;
        job.settings.exit_rules.gives_highest_status = true;
    }
    if (!step.exports_all)
        withhold_callers_variables(job.settings, environment);
    if (step.has_file_patterns)
        fill_file_patterns(command, environment);

    if (job.is_slurm_step || step.cpus_per_task || !step.cpu_binding.empty() ||
        step.spreads_over_sockets.has_value() || step.gpu_binding || step.gpus_per_node) {
        const bool in_slurm = !first_missing(slurm.job_variables, environment);
        TaskShare share = in_slurm ? slurm_task_share(environment) : TaskShare();
        share.cpus = step.cpus_per_task.value_or(share.cpus);
        share.gpu_binding = step.gpu_binding.value_or(share.gpu_binding);
        if (in_slurm && step.cpus_per_task)
            job.apps[0].job_variables.push_back(
                {"SLURM_CPUS_PER_TASK", std::to_string(share.cpus), "--cpus-per-task"});
        if (job.is_slurm_step)
            lay_out_step(command, environment, share.cpus, in_pool);
        bind_cpus(command, share, in_slurm && !in_pool, environment);
        claim_gpus(command, share, environment, in_pool);
        for (AppRequest& app : job.apps)
            app.share = share;
    }
    if (step.is_multi_prog)
        read_multi_prog(job);
}

} // namespace jobshell
