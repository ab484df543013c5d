#pragma once

#include "pmix_server/native/server/values.hpp"

#include <pmix_common.h>

namespace jobshell::native {

// Gathers a node's ranks for fences among part of the job. A rank's nth fence with a group is
// that group's round n.
class SubsetFences {
public:
    SubsetFences(Namespace& nspace, Values& values) : nspace_(nspace), values_(values) {}

    void enter(const Caller& caller, const request::Fence& request);
    void release(const FenceId& fence) { close_round(fence, PMIX_SUCCESS); }
    void fail_abandoned();
    bool has_entered(Rank rank, const FenceId& fence) const;
    void list_waits(std::vector<Wait>& waits) const;

private:
    struct Waiter {
        Caller caller;
        std::unique_ptr<Timer> deadline;
    };
    struct Round {
        std::map<Rank, Waiter> waiters;
        bool collect = false;
        bool all_in = false;
    };
    using EnteredRounds = std::map<Rank, uint64_t>; // for each of a group's local ranks

    EnteredRounds& entered_rounds(const RankSet& group);
    void time_out(const FenceId& fence, Rank rank);
    void close_round(const FenceId& fence, int status);

    Namespace& nspace_;
    Values& values_;
    std::map<RankSet, EnteredRounds> groups_;
    std::map<FenceId, Round> rounds_;
};

} // namespace jobshell::native
