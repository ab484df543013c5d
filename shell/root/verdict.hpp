#pragma once

#include "shell/tree/messages.hpp"
#include "support/event_loop.hpp"

#include <set>

namespace jobshell {

// Decides whether a job has failed, who is to blame, and with which status. It does no I/O.
class Verdict {
public:
    struct Actions {
        std::function<void(const std::string&)> say;
        std::function<void(int status, const std::string& cause)> failed; // says the first cause
        Callback end_job;
        std::function<void(Rank)> abandon; // under --keep-going, in place of end_job
        std::function<void(Callback)> after_hearing_from_all;
        std::function<void(Duration)> set_alarm; // for ring_alarm()
    };

    Verdict(const JobSpec& job, Actions actions)
        : job_(job), plan_(job.plan), actions_(std::move(actions)) {}

    // Only the first cause counts, and is told at once.
    void fail(int status, const std::string& cause);
    // The same for a loss that the user must hear of even if it is not the first.
    void fail_and_tell(int status, const std::string& cause);
    // The tasks are being ended from outside. That is the cause if they do not all succeed.
    void interrupted(int status, const std::string& cause);
    // The job is ended for a failure that is not its own.
    void end_job();
    void ring_alarm();
    // The next tasks to die of SIGKILL had outlasted kill-timeout.
    void kill_timeout_passed() { kill_timeout_passed_ = true; }
    void task_ended(const report::TaskExit& exit);
    void task_event(const TaskEvent& event);

    // For when no task runs any more. It tells of the failures after the first.
    void conclude();

    int status() const { return status_; }
    const std::map<Rank, report::TaskExit>& exits() const { return exits_; }

private:
    bool uses_openpmix() const;
    void tell_other_failures(Rank culprit);
    void record(int status, const std::string& cause);
    void blame(Rank rank, int status, const std::string& deed);
    void blame_deserter(Rank rank);
    void note_abort(const task_event::Aborted& abort);
    void judge_abort(const task_event::Aborted& abort);
    void note_arrival(const task_event::Arrived& arrival);
    void note_refusal(const task_event::Refused& refusal);

    const JobSpec& job_;
    const JobPlan& plan_;
    Actions actions_;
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
    std::optional<Rank> suspect_; // the first to exit with 0 between Init and Finalize
    bool kill_timeout_passed_ = false;
    std::vector<Rank> killed_after_timeout_;
};

} // namespace jobshell
