#include "shell/hosts/names.hpp"
#include "shell/schedulers/scheduler.hpp"
#include "support/error.hpp"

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

Allocation read_allocation(const Environment& environment) {
    HostList hosts;
    for (const std::string& name : slot_hosts(environment))
        hosts.add(Host::with_slots(name, 1));
    return Allocation(hosts);
}

// Both kinds of pbsdsh take a line of the node file, counted from 0.
Argv pbsdsh(const HostIndex& slots, const std::string& host) {
    const auto line = slots.find(host);
    if (!line)
        throw Error(host + " is not in PBS_NODEFILE");
    return {"pbsdsh", "-n", std::to_string(*line), "--"};
}

std::vector<StartCommand> start(const StartRequest& request) {
    const HostIndex slots(slot_hosts(request.environment));
    // OpenPBS has pbs_tmrsh, which reports a failure. Torque has only pbsdsh, which does not.
    const bool use_tmrsh = program_if_present("pbs_tmrsh", request.environment).has_value();
    return command_for_each_host(request, [&](const std::string& host, const Argv& remote) {
        return concatenated(use_tmrsh ? Argv{"pbs_tmrsh", host} : pbsdsh(slots, host), remote);
    });
}

} // namespace

constexpr Scheduler pbs{.name = "pbs",
                        .title = "PBS",
                        .job_variables = "PBS_JOBID PBS_ENVIRONMENT",
                        .host_variables = "PBS_NODEFILE",
                        .read_allocation = read_allocation,
                        .secret_channel = SecretChannel::shared_file,
                        .start = start};

} // namespace jobshell
