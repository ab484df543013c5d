#include "shell/run/slot_claim.hpp"

#include "shell/schedulers/starter.hpp"
#include "support/local_socket.hpp"

#include <fmt/core.h>

namespace jobshell {

// A socket's name is a lock that goes with its process. Jobs overlap at their first hosts.
SlotClaim::SlotClaim(const JobPlan& plan) {
    constexpr size_t most_hosts = 8;
    const std::string allocation = allocation_id(plan.inherited);
    if (allocation.empty() || plan.explanation.hosts_origin.starts_with("this machine"))
        return;
    for (size_t node = 0; node < std::min(plan.hosts.size(), most_hosts); ++node) {
        const size_t key = std::hash<std::string>()(allocation + " " + plan.hosts[node]);
        sockets_.push_back(
            local_socket::bind_to(fmt::format("jobshell-slots-{}-{}", geteuid(), key)));
        if (!sockets_.back() && errno == EADDRINUSE && warning_.empty())
            warning_ = fmt::format("jobshell: another of your jobs uses the same slots on {}; "
                                   "under jobshell --pool each gets its own\n",
                                   plan.hosts[node]);
    }
}

} // namespace jobshell
