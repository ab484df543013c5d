#include "shell/schedulers/scheduler.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace jobshell {
namespace {

// blaunch takes its hosts as one argument, and Linux limits an argument to 128 KiB.
constexpr size_t hosts_per_command = 500;

HostList allocation(const Environment& environment) {
    const auto words = split_words(environment.at("LSB_MCPU_HOSTS"));
    if (words.empty() || words.size() % 2 != 0)
        throw Error("LSB_MCPU_HOSTS does not hold pairs of a host and its slots");
    const bool first_is_launch_node = environment.contains("CSM_ALLOCATION_ID") && words.size() > 2;
    HostList hosts;
    for (size_t at = first_is_launch_node ? 2 : 0; at < words.size(); at += 2)
        hosts.add(Host::with_slots(words[at], parse_slots(words[at + 1])));
    return hosts;
}

std::vector<StartCommand> start(const StartRequest& request) {
    std::vector<StartCommand> commands;
    for (const std::string& host : request.hosts) {
        if (commands.empty() || commands.back().hosts.size() == hosts_per_command)
            commands.push_back({{}, request.environment, {}});
        commands.back().hosts.push_back(host);
    }
    for (StartCommand& command : commands)
        command.argv = concatenated({"blaunch", "-n", "-z", join(command.hosts, " ")},
                                    shell_quoted(request.remote_argv("")));
    return commands;
}

} // namespace

constexpr Scheduler lsf{
    "lsf", "LSF", "LSB_JOBID LSB_MCPU_HOSTS", allocation, SecretChannel::environment, start};

} // namespace jobshell
