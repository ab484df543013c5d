#include "shell/root/wording.hpp"

#include "shell/process/own_process.hpp"

#include <fmt/core.h>

namespace jobshell {

std::string rank_phrase(const JobPlan& plan, Rank rank) {
    return fmt::format("rank {} on {}", rank, plan.hosts.at(plan.layout.node_of(rank)));
}

std::string host_phrase(const std::vector<std::string>& hosts) {
    constexpr ptrdiff_t most_named = 8;
    if (std::ssize(hosts) <= most_named)
        return join(hosts, ", ");
    return fmt::format("{} and {} more", join({hosts.begin(), hosts.begin() + most_named}, ", "),
                       std::ssize(hosts) - most_named);
}

std::string survivors_text(const JobPlan& plan, const std::string& host,
                           const report::Survivors& survivors) {
    const size_t others = survivors.pids.size() - 1;
    return fmt::format(
        "{} on {} (pid {}{}) outlived SIGKILL by {}: stuck in the kernel, or held by a debugger",
        survivors.ranks.empty() ? "a task's child" : survivors.ranks.phrase(), host,
        survivors.pids.at(0), others > 0 ? fmt::format(" and {} more", others) : "",
        duration_text(plan.timeouts.time_to_die()));
}

std::string outcome(int status, int signal) {
    return signal != 0 ? "was killed by " + signal_name(signal)
                       : "exited with status " + std::to_string(status);
}

} // namespace jobshell
