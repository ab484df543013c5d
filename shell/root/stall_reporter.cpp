#include "shell/root/stall_reporter.hpp"

#include "shell/root/wording.hpp"

#include <fmt/core.h>

namespace jobshell {
namespace {

constexpr size_t most_pids_reported = 4;
constexpr size_t most_kinds_of_wait_reported = 8;
constexpr unsigned most_warnings_of_gets = 3;

} // namespace

// Every node that waits in a fence reports it.
bool StallReporter::is_news(const task_event::Stalled& stall) {
    if (!stall.fence)
        return stall.stage == Stage::past_timeout ||
               (stall.stage == Stage::past_warning && warnings_of_gets_++ < most_warnings_of_gets);
    FenceId any_round = *stall.fence;
    any_round.round = 0;
    const auto [latest, is_first] = latest_rounds_.try_emplace({stall.stage, any_round}, 0);
    if (!is_first && stall.fence->round <= latest->second)
        return false;
    latest->second = stall.fence->round;
    return true;
}

void StallReporter::stalled(const task_event::Stalled& stall) {
    if (!is_news(stall))
        return;
    if (!stall.fence)
        return report_stall(stall.stage, rank_phrase(job_, stall.rank), "in " + stall.wait);
    if (stall.stage == Stage::noticed)
        return effects_.add(effect::Send{order::Expect{*stall.fence}, true});
    effects_.add(effect::Ask{
        question::Waits{stall.fence}, time_to_answer,
        std::bind_front(&StallReporter::report_fence_stall, this, stall.stage, *stall.fence)});
}

void StallReporter::report_stall(Stage stage, const std::string& subject,
                                 const std::string& detail) {
    const bool is_fatal = stage == Stage::past_timeout;
    const auto limit = is_fatal ? job_.plan.timeouts.fence : job_.plan.timeouts.fence_warn;
    const std::string text = fmt::format("{} has waited {} (-o fence-{}) {}", subject,
                                         duration_text(limit.value_or(Duration())),
                                         is_fatal ? "timeout" : "warn", detail);
    is_fatal ? on_time_out_(text) : effects_.say(text);
}

void StallReporter::report_fence_stall(Stage stage, const FenceId& fence, const Answer& answer) {
    const std::string place = "in MPI_Init, MPI_Finalize or a PMIx fence";
    std::string missing = describe(answer.waits);
    if (const std::string silent = describe_silent(answer); !silent.empty())
        missing += (missing.empty() ? "" : ", and for ") + silent;
    if (missing.empty()) {
        // If the fence has closed, the missing ranks have arrived since.
        if (answer.fence_is_open && !fence.is_start_up())
            report_stall(stage, "the job", place + " that every rank has entered");
        return;
    }
    // One node may be in a fence and another still in start-up, both waiting for the same ranks.
    // Report that once.
    const auto before = std::exchange(last_reported_, {missing, fence.is_start_up()});
    if (stage != Stage::past_timeout && before == std::pair(missing, !fence.is_start_up()))
        return;
    if (fence.is_start_up())
        return report_stall(stage, "the job", "for the MPI_Init of " + missing);
    const bool sees_only_nodes = fence.front_end == FrontEndKind::openpmix && !answer.waits.empty();
    report_stall(stage, "the job",
                 place + (sees_only_nodes ? " for at least one of " : " for ") + missing);
}

void StallReporter::report_waits() {
    const auto list_waits = [this](const Answer& answer) {
        std::map<std::string, std::vector<RankWait>> by_wait;
        for (const RankWait& rank : answer.waits)
            by_wait[rank.wait].push_back(rank);
        if (const std::string silent = describe_silent(answer); !silent.empty())
            effects_.say("  not known: " + silent);
        size_t lines = 0;
        for (const auto& [wait, ranks] : by_wait) {
            if (++lines > most_kinds_of_wait_reported)
                return effects_.say("  and other ranks in other waits");
            effects_.say(fmt::format(
                "  {}: {}", wait.empty() ? "in no wait that jobshell can see" : "in " + wait,
                describe(ranks)));
        }
    };
    effects_.add(effect::Ask{question::Waits{}, time_to_answer, list_waits});
}

std::string StallReporter::describe(std::vector<RankWait> ranks) const {
    if (ranks.empty())
        return "";
    if (ranks.size() == 1)
        return fmt::format("{} (pid {})", rank_phrase(job_, ranks[0].rank), ranks[0].pid);
    std::ranges::sort(ranks, {}, &RankWait::rank);
    std::vector<Rank> numbers;
    std::vector<std::string> places;
    for (const RankWait& entry : ranks) {
        numbers.push_back(entry.rank);
        if (places.size() < most_pids_reported)
            places.push_back(fmt::format("{} is pid {} on {}", entry.rank, entry.pid,
                                         job_.plan.hosts[job_.plan.layout.node_of(entry.rank)]));
    }
    return fmt::format("{}{} ({}{})", RankSet(numbers).phrase(), of_job(job_), join(places, ", "),
                       ranks.size() > places.size() ? ", ..." : "");
}

std::string StallReporter::describe_silent(const Answer& answer) const {
    const std::vector<std::string> hosts = hosts_among(job_, silent_vertices(answer, shape_));
    return hosts.empty() ? "" : "the ranks on " + host_phrase(hosts) + ", which did not answer";
}

} // namespace jobshell
