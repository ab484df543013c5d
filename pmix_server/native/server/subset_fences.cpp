#include "pmix_server/native/server/subset_fences.hpp"

namespace jobshell::native {

SubsetFences::EnteredRounds& SubsetFences::entered_rounds(const RankSet& group) {
    const auto [entry, is_new] = groups_.try_emplace(group);
    if (is_new)
        for (const Rank rank : nspace_.local_ranks())
            if (group.contains(rank))
                entry->second[rank] = 0;
    return entry->second;
}

void SubsetFences::enter(const Caller& caller, const request::Fence& request) {
    if (nspace_.is_abandoned(request.group))
        return caller.reply(PMIX_ERR_UNREACH);
    EnteredRounds& entered = entered_rounds(request.group);
    const FenceId fence{FrontEndKind::native, request.group, ++entered.at(caller.rank)};
    Round& round = rounds_[fence];
    round.collect |= request.collect;
    round.waiters[caller.rank] = {
        caller, deadline(nspace_.loop(), request.timeout,
                         [this, fence, rank = caller.rank] { time_out(fence, rank); })};
    nspace_.wait_began();
    if (round.waiters.size() == entered.size()) {
        round.all_in = true;
        const bool leaves_node = entered.size() < request.group.size();
        nspace_.enter_fence(
            {fence, round.collect && leaves_node ? values_.collect(request.group) : ""});
    }
}

void SubsetFences::time_out(const FenceId& fence, Rank rank) {
    Round& round = rounds_.at(fence);
    round.waiters.at(rank).caller.reply(PMIX_ERR_TIMEOUT);
    uint64_t& entered = groups_.at(fence.group).at(rank);
    if (!round.all_in && entered == fence.round) {
        --entered;
        round.waiters.erase(rank);
    } else { // too late to take back: the rank still counts, but gets no second reply
        round.waiters.at(rank).caller.request_id = 0;
    }
}

void SubsetFences::close_round(const FenceId& fence, int status) {
    if (const auto round = rounds_.extract(fence))
        for (const auto& [rank, waiter] : round.mapped().waiters)
            waiter.caller.reply(status);
}

void SubsetFences::fail_abandoned() {
    for (auto round = rounds_.begin(); round != rounds_.end();) {
        const FenceId fence = round++->first;
        if (nspace_.is_abandoned(fence.group))
            close_round(fence, PMIX_ERR_UNREACH);
    }
}

bool SubsetFences::has_entered(Rank rank, const FenceId& fence) const {
    const auto group = groups_.find(fence.group);
    return group != groups_.end() && group->second.at(rank) >= fence.round;
}

void SubsetFences::list_waits(std::vector<Wait>& waits) const {
    for (const auto& [fence, round] : rounds_)
        for (const auto& [rank, waiter] : round.waiters)
            if (waiter.caller.request_id != 0)
                waits.push_back({rank, "a fence of " + fence.group.phrase(), fence,
                                 waiter.deadline != nullptr});
}

} // namespace jobshell::native
