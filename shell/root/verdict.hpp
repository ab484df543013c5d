#pragma once

#include "shell/plan/plan.hpp"
#include "shell/tree/messages.hpp"
#include "support/event_loop.hpp"

#include <set>

namespace jobshell {

// Decides whether a job has failed, who is to blame, and with which status.
class Verdict {
public:
    struct Actions {
        std::function<void(const std::string&)> say;
        Callback end_job;
        std::function<void(Rank)> abandon; // under --keep-going, in place of end_job
        std::function<void(Callback)> after_hearing_from_all;
    };

    Verdict(EventLoop& loop, const JobPlan& plan, Actions actions);

    // Only the first cause counts, and is told at once.
    void fail(int status, const std::string& cause);
    void interrupted(int signal, const std::string& whom);
    void task_ended(const report::TaskExit& exit);
    void task_event(const TaskEvent& event);

    // For when no task runs any more. It tells of the failures after the first.
    void conclude();

    int status() const { return status_; }
    const std::string& cause() const { return cause_; }
    const std::map<Rank, report::TaskExit>& exits() const { return exits_; }

private:
    bool uses_openpmix() const;
    void record(int status, const std::string& cause);
    void blame(Rank rank, int status, const std::string& deed);
    void blame_deserter(Rank rank);
    void end_job();
    void note_abort(const task_event::Aborted& abort);
    void judge_abort(const task_event::Aborted& abort);
    void note_arrival(const task_event::Arrived& arrival);
    void note_refusal(const task_event::Refused& refusal);

    const JobPlan& plan_;
    Actions actions_;
    int status_ = 0;
    std::string cause_;
    std::optional<Rank> culprit_;
    bool job_is_ending_ = false;
    std::optional<std::pair<int, std::string>> interruption_; // the status and cause, if it fails
    std::map<Rank, report::TaskExit> exits_;
    std::set<Rank> abandoned_;

    std::optional<task_event::Arrived> first_arrival_;
    std::set<std::string> refused_calls_;
    std::set<Rank> aborters_;
    bool stuck_in_start_up_ = false;
    std::optional<Rank> suspect_; // the first to exit with 0 between Init and Finalize
    Timer suspicion_;
};

} // namespace jobshell
