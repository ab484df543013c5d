#include "shell/schedulers/slurm.hpp"

#include "personalities/program.hpp"
#include "support/error.hpp"
#include "support/host_ranges.hpp"
#include "support/layout.hpp"
#include "support/process/proc.hpp"
#include "support/text.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

namespace jobshell {
namespace {

// The batch, extern and interactive steps have ids from here up.
constexpr uint64_t first_special_step = 0xfffffff0;
constexpr uint64_t most_components = 128; // Slurm's own limit

// The variables of one component. In a heterogeneous job they end in _HET_GROUP_n.
class JobVariables {
public:
    JobVariables(const Environment& environment, size_t component)
        : environment_(environment),
          suffix_(environment.contains("SLURM_HET_SIZE") ? fmt::format("_HET_GROUP_{}", component)
                                                         : "") {}

    std::string name(const std::string& stem) const { return stem + suffix_; }
    std::string get(const std::string& stem) const {
        return lookup(environment_, name(stem)).value_or("");
    }
    // For an option of srun, which a script may also export for all components.
    std::string option(const std::string& stem) const {
        return lookup(environment_, name(stem)).value_or(lookup(environment_, stem).value_or(""));
    }

private:
    const Environment& environment_;
    std::string suffix_;
};

// "2(x3),1" is 2, 2, 2, 1.
std::vector<uint32_t> expand_counts(const std::string& text) {
    std::vector<uint32_t> counts;
    for (const std::string& part : split(text, ',')) {
        const size_t mark = part.ends_with(')') ? part.find("(x") : std::string::npos;
        const auto repeats = mark == std::string::npos
                                 ? 1
                                 : parse_unsigned(part.substr(mark + 2, part.size() - mark - 3));
        const uint64_t count = parse_unsigned(part.substr(0, mark)).value_or(0);
        if (!repeats || *repeats > max_hosts - counts.size() || count == 0 ||
            count > max_node_ranks)
            throw Error(fmt::format("'{}' is not a count such as 2(x3)", printable(part)));
        counts.insert(counts.end(), *repeats, static_cast<uint32_t>(count));
    }
    return counts;
}

uint32_t count_in(const JobVariables& job, const std::string& stem) {
    const std::string text = job.get(stem);
    const uint64_t count = parse_unsigned(text).value_or(0);
    if (!text.empty() && (count == 0 || count > max_node_ranks))
        throw Error(fmt::format("{} is '{}', not a count", job.name(stem), printable(text)));
    return static_cast<uint32_t>(count);
}

// The GPUs' part of a list such as "gres/gpu:closest+gres/nic:none", after "gpu" and its separator.
std::string gpu_entry(const std::string& list, char separator) {
    for (const std::string& entry : split(list, separator))
        for (const std::string_view name : {"gres/gpu", "gres:gpu", "gpu"})
            if (entry.starts_with(name) && entry.find_first_of(":=", name.size()) == name.size())
                return entry.substr(name.size() + 1);
    return "";
}

// "2", "a100:2" or "a100:1,v100:1"
uint64_t gpu_count(const std::string& request) {
    uint64_t total = 0;
    for (const std::string& part : split(request, ','))
        total += parse_unsigned(part.substr(part.find_last_of(":=") + 1)).value_or(1);
    return total;
}

std::string gpu_binding(const JobVariables& job) {
    std::string stated = job.option("SLURM_GPU_BIND");
    if (stated.empty())
        stated = gpu_entry(job.option("SLURM_TRES_BIND"), '+');
    if (stated.starts_with("verbose"))
        stated.erase(0, std::string_view("verbose,").size());
    if (!stated.empty())
        return stated == "none" ? "" : stated;

    std::string per_task = job.get("SLURM_GPUS_PER_TASK");
    if (per_task.empty())
        per_task = gpu_entry(job.get("SLURM_TRES_PER_TASK"), ',');
    if (const uint64_t count = gpu_count(per_task); count > 0)
        return fmt::format("per_task:{}", count);
    const uint32_t sharing = count_in(job, "SLURM_NTASKS_PER_GPU");
    return sharing > 0 ? fmt::format("single:{}", sharing) : "";
}

TaskShare task_share(const JobVariables& job) {
    TaskShare share;
    share.cpus = count_in(job, "SRUN_CPUS_PER_TASK");
    if (share.cpus == 0)
        share.cpus = count_in(job, "SLURM_CPUS_PER_TASK");
    const auto cpu_binding = split(job.option("SLURM_CPU_BIND"), ',');
    share.binds_cpus = std::ranges::none_of(
        cpu_binding, [](const std::string& word) { return word == "none" || word == "no"; });
    share.gpu_binding = gpu_binding(job);
    return share;
}

HostList hosts_with_slots(const std::vector<std::string>& names, const JobVariables& job) {
    const auto cpus = expand_counts(job.get("SLURM_JOB_CPUS_PER_NODE"));
    auto counts = expand_counts(job.get("SLURM_TASKS_PER_NODE"));
    if (counts.size() != names.size()) // inside a step, it covers only the step's nodes
        counts = cpus;
    if (counts.size() != names.size())
        throw Error(fmt::format("{} does not cover the {} hosts of {}",
                                job.name("SLURM_TASKS_PER_NODE"), names.size(),
                                job.name("SLURM_JOB_NODELIST")));
    HostList hosts;
    for (size_t index = 0; index < names.size(); ++index) // like srun, a task for each CPU at most
        hosts.add({names[index], counts[index],
                   std::max(counts[index], cpus.size() == names.size() ? cpus[index] : 0)});
    return hosts;
}

// An srun in a step that has only some of the job's nodes repeats that step's size.
std::vector<std::string> layout_of_smaller_step(const Environment& environment, size_t job_nodes) {
    const auto nodes = parse_unsigned(lookup(environment, "SLURM_NNODES").value_or(""));
    if (!is_in_numbered_step(environment) || nodes.value_or(job_nodes) >= job_nodes)
        return {};
    const auto names = expand_ranges(lookup(environment, "SLURM_STEP_NODELIST").value_or(""));
    const auto counts =
        expand_counts(lookup(environment, "SLURM_STEP_TASKS_PER_NODE").value_or(""));
    std::vector<std::string> layout;
    for (size_t node = 0; node < std::min(names.size(), counts.size()); ++node)
        layout.insert(layout.end(), counts[node], names[node]);
    return layout;
}

// SLURM_HOSTFILE names the host of each rank in turn. "n1*4" stands for four lines.
std::vector<std::string> layout_in_file(const std::string& path) {
    std::vector<std::string> layout;
    for_each_host_line(path, [&](std::string_view line) {
        for (const std::string& entry : split_host_list(join(split_words(line), ""))) {
            const size_t star = entry.find('*');
            const uint32_t times =
                star == std::string::npos ? 1 : parse_slots(entry.substr(star + 1));
            for (const std::string& name : expand_range(entry.substr(0, star))) {
                if (layout.size() + times > max_job_ranks)
                    throw Error(fmt::format("more than the limit of {} tasks", max_job_ranks));
                layout.insert(layout.end(), times, name);
            }
        }
    });
    return layout;
}

uint32_t plane_size(const JobVariables& job) {
    const std::string distribution = job.option("SLURM_DISTRIBUTION");
    if (distribution.starts_with("plane="))
        return parse_slots(distribution.substr(std::string_view("plane=").size()));
    if (distribution.starts_with("plane"))
        return count_in(job, "SLURM_DIST_PLANESIZE");
    return distribution.starts_with("cyclic") ? 1 : 0;
}

Allocation read_slurm_allocation(const Environment& environment) {
    Allocation allocation;
    for (const auto& names : slurm_component_hosts(environment)) {
        const JobVariables job(environment, allocation.components.size());
        Allocation::Component& component = allocation.components.emplace_back();
        component.hosts = hosts_with_slots(names, job);
        component.share = task_share(job);
    }
    const JobVariables first(environment, 0);
    const std::vector<Host>& hosts = allocation.components[0].hosts.hosts();
    allocation.tasks = parse_unsigned(first.get("SLURM_NTASKS"));
    std::vector<std::string>& layout = allocation.default_layout;
    if (const std::string file = first.option("SLURM_HOSTFILE"); !file.empty()) {
        layout = layout_in_file(file);
        layout.resize(std::min<uint64_t>(allocation.tasks.value_or(UINT64_MAX), layout.size()));
        return allocation;
    }
    layout = layout_of_smaller_step(environment, hosts.size());
    allocation.plane_size = plane_size(first);
    return allocation;
}

std::optional<bool> has_terminal(pid_t pid) {
    const proc::Stat stat(pid);
    return stat.state() != 'X' ? std::optional(stat.number(7) != 0) : std::nullopt;
}

} // namespace

bool is_in_numbered_step(const Environment& environment) {
    const auto step = parse_unsigned(lookup(environment, "SLURM_STEP_ID").value_or(""));
    return step && *step < first_special_step;
}

// A step that is started from the terminal inherits SLURM_PTY_PORT, but not the terminal.
bool is_at_srun_terminal(const Environment& environment) {
    if (!environment.contains("SLURM_PTY_PORT"))
        return false;
    const auto task = parse_unsigned(lookup(environment, "SLURM_TASK_PID").value_or(""));
    const auto in_task = has_terminal(static_cast<pid_t>(task.value_or(0)));
    // If a container hides the task, go by this process.
    return in_task ? *in_task : has_terminal(getpid()).value_or(false);
}

bool is_srun_task(const Environment& environment) {
    if (is_at_srun_terminal(environment))
        return false;
    return is_in_numbered_step(environment) ||
           parse_unsigned(lookup(environment, "SLURM_STEP_NUM_TASKS").value_or("")).value_or(0) > 1;
}

bool scheduler_signalled_tasks(pid_t sender) {
    return sender > 0 && proc::name_of(sender) == "slurmstepd" &&
           is_in_numbered_step(own_environment());
}

std::vector<std::vector<std::string>> slurm_component_hosts(const Environment& environment) {
    const std::string size = lookup(environment, "SLURM_HET_SIZE").value_or("1");
    const uint64_t count = parse_unsigned(size).value_or(0);
    if (count == 0 || count > most_components)
        throw Error(fmt::format("SLURM_HET_SIZE is '{}', not a count from 1 to {}", printable(size),
                                most_components));
    std::vector<std::vector<std::string>> components;
    for (size_t index = 0; index < count; ++index) {
        const JobVariables job(environment, index);
        const std::string list = job.get("SLURM_JOB_NODELIST");
        if (list.empty())
            throw Error(job.name("SLURM_JOB_NODELIST") + " is not set");
        components.push_back(expand_ranges(list));
    }
    return components;
}

TaskShare slurm_task_share(const Environment& environment) {
    return task_share(JobVariables(environment, 0));
}

std::optional<std::string> find_real_srun(const Environment& environment) {
    for (const std::string& directory :
         split(lookup(environment, "PATH").value_or(default_path), ':')) {
        const auto srun =
            program_if_present((directory.empty() ? "." : directory) + "/srun", environment);
        std::error_code unreadable;
        if (srun && std::filesystem::canonical(*srun, unreadable).filename() != "jobshell")
            return srun;
    }
    return std::nullopt;
}

std::string compress_counts(const std::vector<uint32_t>& counts) {
    std::vector<std::string> runs;
    for (auto run = counts.begin(); run != counts.end();) {
        const auto end = std::find_if(run, counts.end(), [&](uint32_t n) { return n != *run; });
        runs.push_back(end - run == 1 ? std::to_string(*run)
                                      : fmt::format("{}(x{})", *run, end - run));
        run = end;
    }
    return join(runs, ",");
}

constexpr Scheduler slurm{.name = "slurm",
                          .title = "Slurm",
                          .job_variables = "SLURM_JOB_ID|SLURM_JOBID",
                          .host_variables = "SLURM_JOB_NODELIST|SLURM_HET_SIZE",
                          .read_allocation = read_slurm_allocation,
                          .secret_channel = SecretChannel::environment,
                          .start = start_slurm_steps};

} // namespace jobshell
