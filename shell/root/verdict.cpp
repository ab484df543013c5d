#include "shell/root/verdict.hpp"

#include "shell/root/wording.hpp"
#include "support/error.hpp"
#include "support/overloaded.hpp"
#include "support/process/own_process.hpp"

#include <fmt/core.h>

namespace jobshell {
namespace {

// Ranks may be waiting inside their MPI, unseen by any launcher, for a rank that skipped Finalize.
// If they still run after this long, assume that they are.
constexpr Duration time_to_follow{2000};
constexpr size_t most_summary_lines = 5;
constexpr size_t most_refusals_reported = 8;

const char* client_of(FrontEndKind kind) {
    switch (kind) {
    case FrontEndKind::native:
        return "jobshell's native PMIx client";
    case FrontEndKind::openpmix:
        return "a PMIx client of its own";
    default:
        return "PMI-1";
    }
}

std::string early_exit_text(const report::TaskExit& exit) {
    const char* when = exit.skipped_finalize ? "without calling MPI_Finalize"
                       : exit.finalized      ? "after MPI_Finalize"
                                             : "before MPI_Init";
    return fmt::format("exited with status 0 {}, while other ranks needed it", when);
}

} // namespace

void Verdict::on_alarm() {
    if (suspect_ && exits_.size() < plan_.layout.size())
        blame_early_exit(*suspect_);
}

bool Verdict::uses_openpmix() const {
    return first_arrival_ && first_arrival_->front_end == FrontEndKind::openpmix;
}

void Verdict::record(int status, const std::string& cause) {
    if (status_ != 0)
        return;
    status_ = status;
    effects_.add(effect::Failed{status, cause});
}

void Verdict::end_job() {
    if (!std::exchange(job_is_ending_, true))
        on_end_();
}

void Verdict::fail(int status, const std::string& cause) {
    if (status_ != 0 && !job_is_ending_) // some failures end the job even under --keep-going
        effects_.say(cause);
    record(status, cause);
    end_job();
}

void Verdict::fail_and_report(int status, const std::string& cause) {
    if (interruption_)
        record(interruption_->first, interruption_->second);
    if (status_ != 0 && job_is_ending_)
        effects_.say(cause);
    fail(status, cause);
}

void Verdict::interrupted(int status, const std::string& cause) {
    if (!std::exchange(job_is_ending_, true))
        interruption_ = {status, cause};
}

void Verdict::blame(Rank rank, int status, const std::string& message) {
    if (status_ == 0)
        culprit_ = rank;
    record(status, rank_phrase(job_, rank) + " " + message);
    if (!plan_.keep_going)
        end_job();
    else if (abandoned_.insert(rank).second)
        effects_.add(effect::Abandon{{RankSet::range(rank, 1), false}});
}

void Verdict::blame_early_exit(Rank rank) {
    const auto exit = exits_.find(rank);
    if (job_is_ending_ || exit == exits_.end())
        return;
    blame(rank, exit_status::failure, early_exit_text(exit->second));
    if (stuck_in_start_up_) // ranks stuck in start-up cannot be woken
        end_job();
}

void Verdict::task_ended(const report::TaskExit& exit) {
    exits_[exit.rank] = exit;
    if (aborters_.contains(exit.rank))
        return;
    if (exit.ended_by_jobshell ||
        (interruption_ && interruption_->first == exit_status::signal_base + exit.fatal_signal())) {
        if (kill_timeout_passed_ && exit.signal == SIGKILL)
            killed_after_timeout_.push_back(exit.rank);
        if (interruption_ && exit.failed())
            record(interruption_->first, interruption_->second);
        return;
    }
    // OpenPMIx lets a fence pass, or fail, as soon as a client is lost, so a later exit may be the
    // suspect's fault. Otherwise a rank that exits with a status of its own did so by itself, as in
    // programs that never finalize.
    const bool may_have_needed_suspect =
        exit.signal != 0 || (uses_openpmix() && (exit.finalized || exit.failed()));
    if (suspect_ && may_have_needed_suspect)
        blame_early_exit(*suspect_);
    if (exit.failed() && (exit.signal != 0 || !plan_.exit_rules.ignores_status)) {
        const bool is_first = status_ == 0;
        blame(exit.rank, exit_status::of_process(exit.status, exit.signal),
              exit.out_of_memory
                  ? exit.out_of_memory->text() + " and " + outcome(exit.status, exit.signal)
                  : outcome(exit));
        if (const std::string text = exit.crash ? exit.crash->text(exit.fatal_signal()) : "";
            is_first && !text.empty())
            effects_.say(text);
        if (exit.skipped_finalize && plan_.exit_rules.ends_with_mpi_rank)
            end_job();
    } else if (exit.skipped_finalize && !suspect_ && !plan_.exit_rules.needs_no_finalize) {
        suspect_ = exit.rank;
        effects_.add(effect::SetAlarm{Alarm::early_exit, time_to_follow});
    }
}

void Verdict::task_event(const TaskEvent& event) {
    std::visit(Overloaded{
                   [&](const task_event::Aborted& abort) { note_abort(abort); },
                   [&](const task_event::Arrived& arrival) { note_arrival(arrival); },
                   [&](const task_event::Refused& refusal) { note_refusal(refusal); },
                   [&](const task_event::ExitedWhileAwaited& early_exit) {
                       blame_early_exit(early_exit.rank);
                   },
                   [&](const task_event::ProtocolError& violation) {
                       fail(exit_status::failure,
                            rank_phrase(job_, violation.rank) + " " + violation.message);
                   },
                   [&](const task_event::Warning& warning) {
                       if (warnings_.size() < most_refusals_reported &&
                           warnings_.insert(warning.message).second)
                           effects_.say(rank_phrase(job_, warning.rank) + " " + warning.message);
                   },
                   [](const task_event::Connected& /*is for the root*/) {},
                   [](const task_event::Disconnected& /*is for the root*/) {},
                   [&](const task_event::Stalled& stall) {
                       stuck_in_start_up_ = stall.fence && stall.fence->is_start_up();
                   },
               },
               event);
}

// An MPI aborts when it loses a peer, and may do so before that peer's end has been reported.
void Verdict::note_abort(const task_event::Aborted& abort) {
    aborters_.insert(abort.rank);
    if (aborters_.size() > 1 || (job_is_ending_ && !interruption_))
        return;
    end_job();
    // The answer to a ping follows the reports that are on their way.
    effects_.add(effect::Ask{question::Ping{}, time_to_answer,
                             [this, abort](const Answer&) { judge_abort(abort); }});
}

void Verdict::judge_abort(const task_event::Aborted& abort) {
    // Only over a network, or through OpenPMIx, does an MPI learn that a peer has left.
    if (suspect_ && !aborters_.contains(*suspect_) && (plan_.hosts.size() > 1 || uses_openpmix()))
        blame(*suspect_, exit_status::failure, early_exit_text(exits_.at(*suspect_)));
    if (abort.is_clean_exit)
        return;
    const int status = abort.code & 0xff;
    // Open MPI sends "N/A" when there is no message.
    const bool has_message = !abort.message.empty() && abort.message != "N/A";
    const std::string cause =
        fmt::format("{} aborted the job with code {}{}", rank_phrase(job_, abort.rank), abort.code,
                    has_message ? ": " + printable(abort.message) : "");
    if (status_ != 0 && (plan_.keep_going || (suspect_ && culprit_ == suspect_)))
        effects_.say(cause);
    record(status != 0 ? status : exit_status::failure, cause);
}

void Verdict::note_arrival(const task_event::Arrived& arrival) {
    const task_event::Arrived first = *(first_arrival_ = first_arrival_.value_or(arrival));
    if (first.front_end == arrival.front_end)
        return;
    const bool both_use_pmix =
        first.front_end != FrontEndKind::pmi && arrival.front_end != FrontEndKind::pmi;
    fail(exit_status::own_error,
         fmt::format("{} uses {} and {} uses {}, so they cannot meet; {}",
                     rank_phrase(job_, first.rank), client_of(first.front_end),
                     rank_phrase(job_, arrival.rank), client_of(arrival.front_end),
                     both_use_pmix
                         ? "run the job with -o pmix=openpmix"
                         : "build all apps with one MPI, or leave it one choice with -o pmi=off or "
                           "-o pmix=off"));
}

void Verdict::note_refusal(const task_event::Refused& refusal) {
    if (refused_calls_.size() < most_refusals_reported &&
        refused_calls_.insert(refusal.call).second)
        effects_.say(fmt::format("{} asked for {}, which jobshell does not serve",
                                 rank_phrase(job_, refusal.rank), printable(refusal.call)));
}

void Verdict::conclude() {
    if (interruption_ && exits_.size() < plan_.layout.size())
        record(interruption_->first, interruption_->second);
    if (culprit_)
        report_other_failures(*culprit_);
    if (culprit_ && plan_.exit_rules.gives_highest_status)
        for (const auto& [rank, exit] : exits_)
            if (!exit.ended_by_jobshell)
                status_ = std::max(status_, exit_status::of_process(exit.status, exit.signal));
    if (!killed_after_timeout_.empty())
        effects_.say(fmt::format("{}{} had not ended after {} (-o kill-timeout), and got SIGKILL",
                                 RankSet(killed_after_timeout_).phrase(), of_job(job_),
                                 duration_text(*kill_timeout_passed_)));
}

// Without --keep-going, a rank that failed differently from the culprit most likely failed because
// of it.
void Verdict::report_other_failures(Rank culprit) {
    const report::TaskExit& first = exits_.at(culprit);
    std::map<std::string, std::vector<Rank>> failures;
    for (const auto& [rank, exit] : exits_)
        if (exit.failed() && !exit.ended_by_jobshell && !aborters_.contains(rank) &&
            rank != first.rank &&
            (plan_.keep_going || (exit.status == first.status && exit.signal == first.signal)))
            failures[outcome(exit)].push_back(rank);
    size_t lines = 0;
    for (const auto& [how, ranks] : failures) {
        if (++lines > most_summary_lines)
            return effects_.say("more ranks failed in other ways; --report lists them all");
        effects_.say(ranks.size() == 1 ? rank_phrase(job_, ranks[0]) + " " + how + " too"
                                       : "each of " + RankSet(ranks).phrase() + of_job(job_) + " " +
                                             how + " too");
    }
}

} // namespace jobshell
