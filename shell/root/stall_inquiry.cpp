#include "shell/root/stall_inquiry.hpp"

#include "shell/root/wording.hpp"

#include <fmt/core.h>

namespace jobshell {
namespace {

using Stage = task_event::Stalled::Stage;

constexpr size_t most_pids_told = 4;
constexpr size_t most_kinds_of_wait_told = 8;
constexpr unsigned most_warnings_of_gets = 3;

} // namespace

StallInquiry::StallInquiry(const JobPlan& plan, uint32_t shells, Tree& tree, Verdict& verdict,
                           Say say)
    : plan_(plan), shells_(shells), tree_(tree), verdict_(verdict), say_(std::move(say)) {}

// Every node that waits in a fence reports it.
bool StallInquiry::is_news(const task_event::Stalled& stall) {
    if (!stall.fence)
        return stall.stage == Stage::past_timeout ||
               (stall.stage == Stage::past_warning && warnings_of_gets_++ < most_warnings_of_gets);
    const auto [latest, is_first] =
        latest_rounds_.try_emplace({stall.stage, stall.fence->group}, 0);
    if (!is_first && stall.fence->round <= latest->second)
        return false;
    latest->second = stall.fence->round;
    return true;
}

void StallInquiry::stalled(const task_event::Stalled& stall) {
    if (!is_news(stall))
        return;
    if (stall.stage == Stage::noticed)
        return tree_.order(order::Expect{stall.fence.value_or(FenceId())});

    const bool is_fatal = stall.stage == Stage::past_timeout;
    const auto limit = is_fatal ? plan_.timeouts.fence : plan_.timeouts.fence_warn;
    const auto tell = [=, this](const std::string& subject, const std::string& detail) {
        const std::string text = fmt::format("{} has waited {} (-o fence-{}) {}", subject,
                                             duration_text(limit.value_or(Duration())),
                                             is_fatal ? "timeout" : "warn", detail);
        is_fatal ? verdict_.fail(exit_status::time_limit, text) : say_(text);
    };
    if (!stall.fence)
        return tell(rank_phrase(plan_, stall.rank), "in " + stall.wait);

    const bool is_start_up = stall.fence->is_start_up();
    const bool sees_only_nodes = stall.fence->front_end == FrontEndKind::openpmix && !is_start_up;
    take_census(stall.fence, [=, this](const Entries& missing) {
        if (missing.empty()) // they came in the meantime
            return;
        // One node may be in a fence, and another still in start-up, for want of the same ranks.
        std::pair<std::string, bool> told(describe(missing), is_start_up);
        std::swap(told, last_told_);
        if (!is_fatal && told == std::pair(last_told_.first, !is_start_up))
            return;
        if (is_start_up)
            return tell("the job", "for the Init of " + describe(missing));
        tell("a fence", (sees_only_nodes ? "for at least one of " : "for ") + describe(missing));
    });
}

void StallInquiry::tell_what_ranks_wait_in() {
    take_census(std::nullopt, [this](const Entries& running) {
        std::map<std::string, Entries> by_wait;
        for (const report::Census::Entry& entry : running)
            by_wait[entry.wait].push_back(entry);
        size_t lines = 0;
        for (const auto& [wait, entries] : by_wait) {
            if (++lines > most_kinds_of_wait_told)
                return say_("  and other ranks in other waits");
            say_(fmt::format("  {}: {}",
                             wait.empty() ? "in no wait that jobshell can see" : "in " + wait,
                             describe(entries)));
        }
    });
}

void StallInquiry::hear_from_all(const Callback& then) {
    take_census(std::nullopt, [then](const Entries& /*running*/) { then(); });
}

void StallInquiry::take_census(const std::optional<FenceId>& fence,
                               std::function<void(const Entries&)> then) {
    censuses_[++tickets_] = {shells_, {}, std::move(then)};
    tree_.order(order::Census{tickets_, fence});
}

void StallInquiry::answered(const report::Census& answer) {
    if (!censuses_.contains(answer.ticket))
        return;
    Census& census = censuses_.at(answer.ticket);
    census.entries.insert(census.entries.end(), answer.entries.begin(), answer.entries.end());
    if (--census.unanswered == 0)
        complete(answer.ticket);
}

void StallInquiry::conclude() {
    while (!censuses_.empty())
        complete(censuses_.begin()->first);
}

void StallInquiry::complete(uint64_t ticket) {
    Census census = std::move(censuses_.extract(ticket).mapped());
    std::sort(census.entries.begin(), census.entries.end(),
              [](const auto& a, const auto& b) { return a.rank < b.rank; });
    census.on_complete(census.entries);
}

std::string StallInquiry::describe(const Entries& entries) const {
    if (entries.size() == 1)
        return fmt::format("{} (pid {})", rank_phrase(plan_, entries[0].rank), entries[0].pid);
    std::vector<Rank> ranks;
    std::vector<std::string> places;
    for (const report::Census::Entry& entry : entries) {
        ranks.push_back(entry.rank);
        if (places.size() < most_pids_told)
            places.push_back(fmt::format("{} is pid {} on {}", entry.rank, entry.pid,
                                         plan_.hosts[plan_.layout.node_of(entry.rank)]));
    }
    return fmt::format("{} ({}{})", RankSet(ranks).phrase(), join(places, ", "),
                       entries.size() > places.size() ? ", ..." : "");
}

} // namespace jobshell
