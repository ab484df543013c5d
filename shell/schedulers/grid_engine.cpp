#include "shell/schedulers/scheduler.hpp"
#include "support/error.hpp"

namespace jobshell {
namespace {

// Each line has a host, its slots, a queue and a binding. A host recurs for each of its queues.
Allocation read_grid_engine_allocation(const Environment& environment) {
    HostList hosts;
    for_each_host_line(environment.at("PE_HOSTFILE"), [&](std::string_view line) {
        const auto words = split_words(line);
        if (words.size() < 2)
            throw Error("a host needs its slots after it");
        hosts.add(Host::with_slots(words[0], parse_slots(words[1])));
    });
    return Allocation(hosts);
}

std::vector<StartCommand> start_by_grid_engine(const StartRequest& request) {
    const auto root = lookup(request.environment, "SGE_ROOT");
    const auto architecture = lookup(request.environment, "ARC");
    const std::string qrsh =
        root && architecture ? *root + "/bin/" + *architecture + "/qrsh" : "qrsh";
    return command_for_each_host(request, [&](const std::string& host, const Argv& remote) {
        return concatenated({qrsh, "-inherit", host}, shell_quoted(remote));
    });
}

} // namespace

// A job without a parallel environment has only the machine that it runs on.
constexpr Scheduler grid_engine{.name = "sge",
                                .title = "Grid Engine",
                                .job_variables = "JOB_ID SGE_ROOT PE|PE_HOSTFILE",
                                .host_variables = "PE_HOSTFILE",
                                .read_allocation = read_grid_engine_allocation,
                                .secret_channel = SecretChannel::standard_input,
                                .start = start_by_grid_engine};

} // namespace jobshell
