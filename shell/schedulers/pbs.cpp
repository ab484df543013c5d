#include "shell/hosts/names.hpp"
#include "shell/schedulers/scheduler.hpp"
#include "support/error.hpp"
#include "support/process/proc.hpp"

#include <csignal>
#include <unistd.h>

namespace jobshell {
namespace {

// The node file has a line for each slot.
std::vector<std::string> slot_hosts(const Environment& environment) {
    const auto path = lookup(environment, "PBS_NODEFILE");
    if (!path)
        throw Error("--launcher pbs works only inside a PBS job, and PBS_NODEFILE is not set");
    std::vector<std::string> names;
    for_each_host_line(*path,
                       [&](std::string_view line) { names.push_back(split_words(line)[0]); });
    return names;
}

Allocation read_pbs_allocation(const Environment& environment) {
    HostList hosts;
    for (const std::string& name : slot_hosts(environment))
        hosts.add(Host::with_slots(name, 1));
    return Allocation(hosts);
}

// Under `qsub -- PROGRAM`, no profile has put PBS's commands on the PATH.
std::string pbs_bin_directory(const Environment& environment) {
    std::optional<std::string> prefix = lookup(environment, "PBS_EXEC");
    const std::string settings = lookup(environment, "PBS_CONF_FILE").value_or("/etc/pbs.conf");
    if (!prefix && access(settings.c_str(), R_OK) == 0)
        for_each_host_line(settings, [&](std::string_view line) {
            constexpr std::string_view name = "PBS_EXEC=";
            if (const std::string word = split_words(line)[0]; word.starts_with(name))
                prefix = word.substr(name.size());
        });
    return prefix ? *prefix + "/bin" : "";
}

// Both kinds of pbsdsh take a line of the node file, counted from 0.
std::string line_of(const HostIndex& slots, const std::string& host) {
    const auto line = slots.find(host);
    if (!line)
        throw Error(host + " is not in PBS_NODEFILE");
    return std::to_string(*line);
}

std::vector<StartCommand> start_by_pbs(const StartRequest& request) {
    const HostIndex slots(slot_hosts(request.environment));
    const std::string directory = pbs_bin_directory(request.environment);
    // OpenPBS has pbs_tmrsh, which reports a failure. Torque has only pbsdsh, which does not.
    const auto tmrsh = scheduler_command("pbs_tmrsh", directory, request.environment);
    const auto pbsdsh = scheduler_command("pbsdsh", directory, request.environment);
    return command_for_each_host(request, [&](const std::string& host, const Argv& remote) {
        if (tmrsh)
            return concatenated({*tmrsh, host}, remote);
        return concatenated({pbsdsh.value_or("pbsdsh"), "-n", line_of(slots, host), "--"}, remote);
    });
}

} // namespace

// PBS sets both variables to the same value, from each node's chunk. If the caller's differ, the
// user has set one.
void apply_pbs_chunk(Environment& environment, const Environment& nodes) {
    const auto threads = lookup(nodes, "NCPUS");
    const auto first_nodes_threads = lookup(environment, "NCPUS");
    if (!nodes.contains("PBS_JOBID") || !threads || !first_nodes_threads)
        return;
    if (lookup(environment, "OMP_NUM_THREADS") == first_nodes_threads)
        environment["OMP_NUM_THREADS"] = *threads;
    environment["NCPUS"] = *threads;
}

// Where /proc hides other users' processes, a sender that is still alive and belongs to root must
// be pbs_mom.
bool scheduler_signalled_session(pid_t sender) {
    if (sender <= 0 || std::getenv("PBS_JOBID") == nullptr)
        return false;
    const std::string name = proc::file(sender, "comm");
    return name.empty() ? kill(sender, 0) != 0 && errno == EPERM : name == "pbs_mom\n";
}

constexpr Scheduler pbs{.name = "pbs",
                        .title = "PBS",
                        .job_variables = "PBS_JOBID PBS_ENVIRONMENT",
                        .host_variables = "PBS_NODEFILE",
                        .read_allocation = read_pbs_allocation,
                        .secret_channel = SecretChannel::shared_file,
                        .start = start_by_pbs};

} // namespace jobshell
