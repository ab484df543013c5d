// The shells are a step of one task on each node, which must get all that the job has there.

#include "shell/hosts/names.hpp"
#include "shell/schedulers/slurm.hpp"
#include "support/error.hpp"
#include "support/host_ranges.hpp"
#include "support/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

namespace jobshell {
namespace {

// Marks a shell's environment as the root's environment plus what slurmd changed on its node.
constexpr const char* step_mark = "JOBSHELL_IN_STEP";

// srun reads these variables as options. They were meant for the job's tasks, not for one shell on
// each node.
constexpr std::string_view option_prefixes[] = {
    "SLURM_CPUS_PER_",    "SLURM_CPU_BIND",     "SLURM_DISTRIBUTION", "SLURM_EXACT",
    "SLURM_EXCLUSIVE",    "SLURM_GPUS",         "SLURM_GPU_BIND",     "SLURM_HINT",
    "SLURM_HOSTFILE",     "SLURM_LABELIO",      "SLURM_MEM_BIND",     "SLURM_NTASKS_PER_",
    "SLURM_STDERRMODE",   "SLURM_STDOUTMODE",   "SLURM_TRES_",        "SLURM_UNBUFFEREDIO",
    "SLURM_WAIT",         "SRUN_CPUS_PER_TASK", "SRUN_ERROR",         "SRUN_OUTPUT",
    "SRUN_TRES_PER_TASK",
};

// These describe the shells' step or how it was started, and would mislead a task.
constexpr std::string_view step_prefixes[] = {
    "JOBSHELL_",
    "PWD",
    "SLURMD_TRES_",
    "SLURM_EXPORT_ENV",
    "SLURM_EXTERNAL_LAUNCHER",
    "SLURM_GRES",
    "SLURM_GTIDS",
    "SLURM_JOB_NAME",
    "SLURM_JOB_NUM_NODES",
    "SLURM_KILL_BAD_EXIT",
    "SLURM_LOCALID",
    "SLURM_MPI_TYPE",
    "SLURM_NNODES",
    "SLURM_NODEID",
    "SLURM_NODELIST",
    "SLURM_JOB_NODELIST",
    "SLURM_NPROCS",
    "SLURM_NTASKS",
    "SLURM_OVERLAP",
    "SLURM_PROCID",
    "SLURM_STEP_NODELIST",
    "SLURM_STEP_NUM_",
    "SLURM_STEP_TASKS_",
    "SLURM_TASKS_PER_NODE",
    "SLURM_TASK_PID",
};

bool has_prefix_in(std::span<const std::string_view> prefixes, const std::string& name) {
    return std::ranges::any_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

// The GPUs of one component, as `scontrol -d show job` lists them.
struct JobGpus {
    std::map<std::string, uint32_t> on_host;
    bool asked_per_node = false;
    bool asked_otherwise = false;
};

// "gpu:a100:2(IDX:0-1),gpu:v100:1(IDX:3),nic:1(IDX:0)" has three.
uint32_t count_gpus(const std::string& resources) {
    uint32_t count = 0;
    for (const std::string& entry : split(resources, ')')) {
        constexpr std::string_view mark = "(IDX:";
        const size_t list = entry.find(mark);
        if (list != std::string::npos && entry.substr(0, list).find("gpu") != std::string::npos &&
            !entry.ends_with("N/A"))
            count += expand_range("[" + entry.substr(list + mark.size()) + "]").size();
    }
    return count;
}

std::map<size_t, JobGpus> query_gpus(const Environment& environment) {
    const std::string job = job_id(slurm, environment);
    std::map<size_t, JobGpus> by_component;
    size_t component = 0;
    std::string nodes;
    bool is_this_job = true;
    for (const std::string& word :
         split_words(output_of({"scontrol", "--details", "show", "job", job}, environment))) {
        const std::string key = word.substr(0, word.find('='));
        const std::string value = word.substr(std::min(key.size() + 1, word.size()));
        if (key == "JobId") // the id of an array's last task also stands for the whole array
            is_this_job = value == job || environment.contains("SLURM_HET_SIZE");
        if (!is_this_job)
            continue;
        const bool names_gpus = value.find("gpu") != std::string::npos;
        if (key == "HetJobOffset" && environment.contains("SLURM_HET_SIZE"))
            component = parse_unsigned(value).value_or(0);
        else if (key == "Nodes")
            nodes = value;
        else if (key == "GRES")
            for (const std::string& host : expand_ranges(nodes))
                by_component[component].on_host[host] = count_gpus(value);
        else if (key == "TresPerNode" && names_gpus)
            by_component[component].asked_per_node = true;
        else if ((key == "TresPerJob" || key == "TresPerTask" || key == "TresPerSocket") &&
                 names_gpus)
            by_component[component].asked_otherwise = true;
    }
    return by_component;
}

bool may_have_gpus(const Environment& environment) {
    return std::ranges::any_of(environment, [](const auto& variable) {
        const auto& [name, value] = variable;
        return (name.starts_with("SLURM_") && name.find("GPU") != std::string::npos) ||
               (name.starts_with("SLURM_TRES_") && value.find("gpu") != std::string::npos);
    });
}

// A path is needed only if jobshell's own link comes first.
std::string srun_command(const Environment& environment) {
    const auto real = find_real_srun(environment);
    if (real == program_if_present("srun", environment))
        return "srun";
    if (!real)
        throw Error("the only srun on the PATH is jobshell's link, and Slurm's is needed too");
    return *real;
}

// `srun --version` prints "slurm 23.11.4", or "slurm-wlm 22.05.8" on Debian.
bool has_external_launcher_steps(const Environment& environment) {
    const auto words =
        split_words(output_of({srun_command(environment), "--version"}, environment));
    const auto numbers = split(words.empty() ? "" : words.back(), '.');
    return numbers.size() >= 2 && std::pair(parse_unsigned(numbers[0]).value_or(0),
                                            parse_unsigned(numbers[1]).value_or(0)) >=
                                      std::pair<uint64_t, uint64_t>(23, 11);
}

struct Step {
    size_t component = 0;
    std::vector<std::string> hosts;
    Argv gpu_options;
};

// Before 23.11 a step inherits the job's request for GPUs, which is wrong for one task on a node.
// A request for each node is granted only up to the smallest share in the job, so each host with
// more gets a step of its own.
std::vector<Step> split_by_gpus(const Step& whole, const JobGpus& gpus) {
    const auto by_count = [](const auto& a, const auto& b) { return a.second < b.second; };
    if (gpus.on_host.empty() || std::ranges::max_element(gpus.on_host, by_count)->second == 0)
        return {whole};
    Step shared{whole.component, {}, {"--gpu-bind=none"}};
    if (gpus.asked_per_node && !gpus.asked_otherwise) {
        shared.hosts = whole.hosts;
        return {shared};
    }
    const uint32_t fewest = std::ranges::min_element(gpus.on_host, by_count)->second;
    shared.gpu_options.push_back(fewest == 0 ? "--gres=none"
                                             : fmt::format("--gpus-per-node={}", fewest));
    std::vector<Step> steps;
    for (const std::string& host : whole.hosts) {
        const auto entry = gpus.on_host.find(host);
        if (entry == gpus.on_host.end() || entry->second == fewest) {
            shared.hosts.push_back(host);
            continue;
        }
        const std::string all = fmt::format("--gpus={}", entry->second);
        steps.push_back({whole.component, {host}, {"--gpu-bind=none", all}});
    }
    if (!shared.hosts.empty())
        steps.push_back(shared);
    return steps;
}

std::vector<Step> split_by_component(const StartRequest& request) {
    if (!request.environment.contains("SLURM_HET_SIZE"))
        return {{0, request.hosts, {}}};
    std::vector<Step> steps;
    std::vector<std::string> left = request.hosts;
    const auto components = slurm_component_hosts(request.environment);
    for (size_t index = 0; index < components.size(); ++index) {
        const HostIndex members(components[index]);
        const auto rest = std::stable_partition(
            left.begin(), left.end(), [&](const std::string& host) { return !members.find(host); });
        if (rest != left.end())
            steps.push_back({index, {rest, left.end()}, {}});
        left.erase(rest, left.end());
    }
    if (!left.empty())
        throw Error(left[0] + " is in no component of the Slurm job");
    return steps;
}

std::vector<Step> plan_steps(const StartRequest& request) {
    std::vector<Step> whole = split_by_component(request);
    if (!may_have_gpus(request.environment) || has_external_launcher_steps(request.environment))
        return whole;
    std::map<size_t, JobGpus> gpus = query_gpus(request.environment);
    std::vector<Step> steps;
    for (const Step& step : whole)
        for (Step& part : split_by_gpus(step, gpus[step.component]))
            steps.push_back(std::move(part));
    return steps;
}

Argv step_arguments(const Step& step, const StartRequest& request) {
    const std::string count = std::to_string(step.hosts.size());
    // When one shell is lost the others must live to clean up, so srun is not to kill them.
    Argv arguments{"--nodes=" + count,
                   "--ntasks=" + count,
                   "--ntasks-per-node=1",
                   "--nodelist=" + compress_ranges(step.hosts),
                   "--mpi=none",
                   "--cpu-bind=none",
                   "--overlap",
                   "--export=ALL",
                   "--kill-on-bad-exit=0",
                   "--wait=0",
                   "--input=none",
                   "--chdir=/",
                   "--job-name=jobshell"};
    if (request.environment.contains("SLURM_HET_SIZE"))
        arguments.push_back(fmt::format("--het-group={}", step.component));
    return concatenated(concatenated(arguments, step.gpu_options), request.remote_argv(""));
}

SharedEnvironment srun_environment(Environment environment) {
    std::erase_if(environment, [](const auto& variable) {
        return has_prefix_in(option_prefixes, variable.first);
    });
    // From the terminal's step; not every kind of step resets it.
    environment.erase("SLURM_STEP_GPUS");
    // srun refuses more than one of these, which happens if the job inherited one. Without them,
    // the step gets the job's memory.
    const std::array memory_requests{"SLURM_MEM_PER_CPU", "SLURM_MEM_PER_GPU",
                                     "SLURM_MEM_PER_NODE"};
    if (std::ranges::count_if(memory_requests,
                              [&](const char* name) { return environment.contains(name); }) > 1)
        for (const char* name : memory_requests)
            environment.erase(name);
    environment[step_mark] = "1";
    // From 23.11 such a step reserves nothing and sees all of the job's GPUs and cores.
    environment["SLURM_EXTERNAL_LAUNCHER"] = "1";
    return SharedEnvironment(std::move(environment));
}

} // namespace

std::vector<StartCommand> start_slurm_steps(const StartRequest& request) {
    const auto environment = srun_environment(request.environment);
    std::vector<StartCommand> commands;
    // Components share an srun, since some fabrics let only the tasks of one step talk.
    std::map<size_t, size_t> commands_used; // by component
    for (const Step& step : plan_steps(request)) {
        const size_t index = commands_used[step.component]++;
        if (index == commands.size())
            commands.push_back({{srun_command(request.environment)}, environment, {}});
        else
            commands[index].argv.emplace_back(":");
        StartCommand& command = commands[index];
        command.argv = concatenated(command.argv, step_arguments(step, request));
        command.hosts = concatenated(command.hosts, step.hosts);
    }
    return commands;
}

void apply_slurmd_changes(Environment& environment, const Environment& given_to_srun,
                          const Environment& shells) {
    if (!shells.contains(step_mark))
        return;
    const auto is_for_tasks = [](const std::string& name) {
        return !has_prefix_in(option_prefixes, name) && !has_prefix_in(step_prefixes, name);
    };
    for (const auto& [name, value] : shells)
        if (lookup(given_to_srun, name) != value && is_for_tasks(name))
            environment[name] = value;
    for (const auto& [name, value] : given_to_srun)
        if (!shells.contains(name) && is_for_tasks(name))
            environment.erase(name);
}

} // namespace jobshell
