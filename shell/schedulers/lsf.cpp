#include "shell/schedulers/scheduler.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace jobshell {
namespace {

// blaunch takes its hosts as one argument, and Linux limits an argument to 128 KiB.
constexpr size_t hosts_per_command = 500;

std::vector<Host> granted_hosts(const Environment& environment) {
    std::vector<Host> hosts;
    const auto words = split_words(lookup(environment, "LSB_MCPU_HOSTS").value_or(""));
    if (words.size() % 2 != 0)
        throw Error("LSB_MCPU_HOSTS does not hold pairs of a host and its slots");
    for (size_t at = 0; at < words.size(); at += 2)
        hosts.push_back(Host::with_slots(words[at], parse_slots(words[at + 1])));
    if (const auto file = lookup(environment, "LSB_DJOB_HOSTFILE"); file && hosts.empty())
        for_each_host_line(*file, [&](std::string_view line) { // one for each slot
            hosts.push_back(Host::with_slots(split_words(line)[0], 1));
        });
    return hosts;
}

Allocation read_lsf_allocation(const Environment& environment) {
    const std::vector<Host> granted = granted_hosts(environment);
    const bool first_is_launch_node = is_under_csm(environment) && granted.size() > 1;
    HostList hosts;
    for (size_t index = first_is_launch_node ? 1 : 0; index < granted.size(); ++index)
        hosts.add(granted[index]);
    return Allocation(hosts);
}

std::vector<StartCommand> start_by_lsf(const StartRequest& request) {
    const SharedEnvironment environment(request.environment);
    std::vector<StartCommand> commands;
    for (const std::string& host : request.hosts) {
        if (commands.empty() || commands.back().hosts.size() == hosts_per_command)
            commands.push_back({{}, environment, {}});
        commands.back().hosts.push_back(host);
    }
    const std::string directory = lookup(environment, "LSF_BINDIR").value_or("");
    const std::string blaunch =
        scheduler_command("blaunch", directory, environment).value_or("blaunch");
    for (StartCommand& command : commands)
        command.argv = concatenated({blaunch, "-n", "-z", join(command.hosts, " ")},
                                    shell_quoted(request.remote_argv("")));
    return commands;
}

} // namespace

bool is_under_csm(const Environment& environment) {
    return environment.contains("CSM_ALLOCATION_ID");
}

constexpr Scheduler lsf{.name = "lsf",
                        .title = "LSF",
                        .job_variables = "LSB_JOBID",
                        .host_variables = "LSB_MCPU_HOSTS|LSB_DJOB_HOSTFILE",
                        .read_allocation = read_lsf_allocation,
                        .secret_channel = SecretChannel::environment,
                        .start = start_by_lsf};

} // namespace jobshell
