#include "shell/root/wording.hpp"

#include "support/process/own_process.hpp"

#include <fmt/core.h>

namespace jobshell {

std::string of_job(const JobSpec& job) {
    return job.spawn_number > 0 ? fmt::format(" of spawned job {}", job.spawn_number) : "";
}

std::string rank_phrase(const JobSpec& job, Rank rank) {
    return fmt::format("rank {}{} on {}", rank, of_job(job),
                       job.plan.hosts.at(job.plan.layout.node_of(rank)));
}

std::vector<std::string> hosts_among(const JobSpec& job, const VertexSet& shells) {
    std::vector<std::string> hosts;
    for (NodeId node = 0; node < job.vertices.size(); ++node)
        if (shells.contains(job.vertices[node]))
            hosts.push_back(job.plan.hosts[node]);
    return hosts;
}

std::string host_phrase(const std::vector<std::string>& hosts) {
    constexpr ptrdiff_t most_named = 8;
    if (std::ssize(hosts) <= most_named)
        return join(hosts, ", ");
    return fmt::format("{} and {} more", join({hosts.begin(), hosts.begin() + most_named}, ", "),
                       std::ssize(hosts) - most_named);
}

std::string survivors_text(const JobSpec& job, const std::string& host,
                           const report::Survivors& survivors) {
    const size_t others = survivors.pids.size() - 1;
    return fmt::format(
        "{} on {} (pid {}{}) outlived SIGKILL by {}: stuck in the kernel, or held by a debugger",
        survivors.ranks.empty() ? "a task's child" : survivors.ranks.phrase() + of_job(job), host,
        survivors.pids.at(0), others > 0 ? fmt::format(" and {} more", others) : "",
        duration_text(job.plan.timeouts.time_to_die()));
}

std::string outcome(int status, int signal) {
    return signal != 0 ? "was killed by " + signal_name(signal)
                       : "exited with status " + std::to_string(status);
}

std::string outcome(const report::TaskExit& exit) {
    if (!exit.start_error.empty())
        return "did not start: " + exit.start_error;
    return (exit.out_of_memory ? "ran out of memory and " : "") + outcome(exit.status, exit.signal);
}

} // namespace jobshell
