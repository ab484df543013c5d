#pragma once

#include "shell/root/job_effects.hpp"
#include "support/event_loop.hpp"

#include <set>

namespace jobshell {

// Decides whether a job has failed, who is to blame, and with which status. It does no I/O.
class Verdict {
public:
    // `on_end` is called once, when the tasks are to be ended.
    Verdict(const JobSpec& job, JobEffects& effects, Callback on_end)
        : job_(job), plan_(job.plan), effects_(effects), on_end_(std::move(on_end)) {}

    // Only the first cause counts, and it is reported at once.
    void fail(int status, const std::string& cause);
    // Like fail(), but reports the cause even if it is not the first.
    void fail_and_report(int status, const std::string& cause);
    // The tasks are being ended from outside. That is the cause if they do not all succeed.
    void interrupted(int status, const std::string& cause);
    // The job is ended for a failure that is not its own.
    void end_job();
    void on_alarm();
    // The next tasks to die of SIGKILL had outlasted kill-timeout.
    void kill_timeout_passed(Duration time) { kill_timeout_passed_ = time; }
    void task_ended(const report::TaskExit& exit);
    void task_event(const TaskEvent& event);

    // Call this when no task runs any more. It reports the failures after the first.
    void conclude();

    int status() const { return status_; }
    const std::map<Rank, report::TaskExit>& exits() const { return exits_; }

private:
    bool uses_openpmix() const;
    void report_other_failures(Rank culprit);
    void record(int status, const std::string& cause);
    void blame(Rank rank, int status, const std::string& message);
    void blame_early_exit(Rank rank);
    void note_abort(const task_event::Aborted& abort);
    void judge_abort(const task_event::Aborted& abort);
    void note_arrival(const task_event::Arrived& arrival);
    void note_refusal(const task_event::Refused& refusal);

    const JobSpec& job_;
    const JobPlan& plan_;
    JobEffects& effects_;
    Callback on_end_;
    int status_ = 0;
    std::optional<Rank> culprit_;
    bool job_is_ending_ = false;
    std::optional<std::pair<int, std::string>> interruption_; // the status and cause, if it fails
    std::map<Rank, report::TaskExit> exits_;
    std::set<Rank> abandoned_;

    std::optional<task_event::Arrived> first_arrival_;
    std::set<std::string> refused_calls_;
    std::set<std::string> warnings_;
    std::set<Rank> aborters_;
    bool stuck_in_start_up_ = false;
    std::optional<Rank> suspect_; // the first rank to exit with 0 between Init and Finalize
    std::optional<Duration> kill_timeout_passed_;
    std::vector<Rank> killed_after_timeout_;
};

} // namespace jobshell
