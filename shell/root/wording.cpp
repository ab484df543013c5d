#include "shell/root/wording.hpp"

#include "shell/process/own_process.hpp"

#include <fmt/core.h>

namespace jobshell {

std::string rank_phrase(const Plan& plan, Rank rank) {
    return fmt::format("rank {} on {}", rank, plan.hosts.at(plan.layout.node_of(rank)));
}

std::string host_phrase(const std::vector<std::string>& hosts) {
    constexpr ptrdiff_t most_named = 8;
    if (std::ssize(hosts) <= most_named)
        return join(hosts, ", ");
    return fmt::format("{} and {} more", join({hosts.begin(), hosts.begin() + most_named}, ", "),
                       std::ssize(hosts) - most_named);
}

std::string outcome(int status, int signal) {
    return signal != 0 ? "was killed by " + signal_name(signal)
                       : "exited with status " + std::to_string(status);
}

} // namespace jobshell
