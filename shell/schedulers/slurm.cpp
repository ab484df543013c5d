#include "shell/hosts/ranges.hpp"
#include "shell/schedulers/scheduler.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jobshell {
namespace {

// srun reads these as options. They were meant for the job's tasks, not for one shell on each node.
constexpr std::string_view option_prefixes[] = {
    "SLURM_CPUS_PER_TASK", "SLURM_CPU_BIND",      "SLURM_DISTRIBUTION",  "SLURM_EXACT",
    "SLURM_EXCLUSIVE",     "SLURM_GPUS_PER_TASK", "SLURM_GPU_BIND",      "SLURM_HINT",
    "SLURM_HOSTFILE",      "SLURM_LABELIO",       "SLURM_MEM_BIND",      "SLURM_NTASKS_PER_",
    "SLURM_STDERRMODE",    "SLURM_STDOUTMODE",    "SLURM_TRES_PER_TASK", "SLURM_UNBUFFEREDIO",
    "SLURM_WAIT",          "SRUN_CPUS_PER_TASK",  "SRUN_TRES_PER_TASK",
};

// "2(x3),1" is 2, 2, 2, 1.
std::vector<uint32_t> expand_counts(const std::string& text) {
    std::vector<uint32_t> counts;
    for (const std::string& part : split(text, ',')) {
        const size_t mark = part.ends_with(')') ? part.find("(x") : std::string::npos;
        const auto repeats = mark == std::string::npos
                                 ? 1
                                 : parse_unsigned(part.substr(mark + 2, part.size() - mark - 3));
        if (!repeats || *repeats > max_hosts - counts.size())
            throw Error(fmt::format("'{}' is not a count such as 2(x3)", printable(part)));
        counts.insert(counts.end(), *repeats, parse_slots(part.substr(0, mark)));
    }
    return counts;
}

HostList allocation(const Environment& environment) {
    const auto names = expand_ranges(environment.at("SLURM_JOB_NODELIST"));
    // Inside a step, the first of these covers only the step's nodes.
    for (const char* variable : {"SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE"}) {
        const auto counts = expand_counts(lookup(environment, variable).value_or(""));
        if (counts.size() != names.size())
            continue;
        HostList hosts;
        for (size_t index = 0; index < names.size(); ++index)
            hosts.add(Host::with_slots(names[index], counts[index]));
        return hosts;
    }
    throw Error(fmt::format(
        "SLURM_TASKS_PER_NODE does not cover the {} hosts of SLURM_JOB_NODELIST", names.size()));
}

std::vector<StartCommand> start(const StartRequest& request) {
    Environment environment = request.environment;
    std::erase_if(environment, [](const auto& variable) {
        return std::any_of(std::begin(option_prefixes), std::end(option_prefixes),
                           [&](std::string_view name) { return variable.first.starts_with(name); });
    });
    const std::string count = std::to_string(request.hosts.size());
    // When one shell is lost the others must live to clean up, so srun is not to kill them.
    const Argv srun{"srun",
                    "--nodes=" + count,
                    "--ntasks=" + count,
                    "--ntasks-per-node=1",
                    "--nodelist=" + compress_ranges(request.hosts),
                    "--mpi=none",
                    "--cpu-bind=none",
                    "--overlap",
                    "--export=ALL",
                    "--kill-on-bad-exit=0",
                    "--wait=0",
                    "--input=none",
                    "--chdir=/",
                    "--job-name=jobshell"};
    return {{concatenated(srun, request.remote_argv("")), environment, request.hosts}};
}

} // namespace

constexpr Scheduler slurm{"slurm",
                          "Slurm",
                          "SLURM_JOB_ID|SLURM_JOBID SLURM_JOB_NODELIST",
                          allocation,
                          SecretChannel::environment,
                          start};

} // namespace jobshell
