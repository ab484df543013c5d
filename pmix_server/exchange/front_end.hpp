#pragma once

#include "pmix_server/exchange/job_info.hpp"
#include "pmix_server/exchange/messages.hpp"
#include "support/environment.hpp"
#include "support/fd.hpp"

namespace jobshell {

// How a task is told where to find its front ends.
struct TaskContact {
    Environment variables;
    Fd inherited; // stays open in the task, as descriptor `inherited_number`
    static constexpr int inherited_number = 3;
};

struct Wait {
    Rank rank = 0;
    std::string what; // "a fence", "a Get of ..."
    std::optional<FenceId> fence;
    bool timed = false; // the wait has its own timeout
};

// One protocol by which tasks reach the Exchange. It is called on the shell's loop only.
class FrontEnd {
public:
    virtual ~FrontEnd() = default;

    virtual void prepare_task(Rank rank, TaskContact& contact) = 0;

    // Handles an ended task's last messages, before the Exchange judges its exit.
    virtual void drain_task(Rank rank) = 0;
    virtual void task_ended(Rank /*rank*/) {}
    virtual void tasks_are_ending() {}
    virtual void close() {} // every task of the job has ended

    // For a front end that gathers ranks itself, and so knows more than the Collectives do.
    virtual bool has_entered(Rank rank, const FenceId& fence) const = 0;
    // The waits that only this front end knows of. The Exchange lists those in its own services.
    virtual std::vector<Wait> waits() { return {}; }
    // Fails the front end's waits for which Namespace::is_abandoned() now holds.
    virtual void fail_abandoned_waits() {}

    // The front end must pass this round of the whole-job fence through the Collectives, now or
    // once all local ranks have arrived.
    virtual void on_relay_request(uint64_t /*round*/) {}

    // Must lead to the Namespace's answer(), answer_for_ended() or hold().
    virtual void serve_fetch(const Fetch& /*request*/) {}

    // These local ranks are among the targets of an event.
    virtual void notify(const std::vector<Rank>& /*ranks*/, const Notification& /*event*/) {}
    // Only in a fault-tolerant job: ranks of this job, or of one connected to it, have died.
    virtual void ranks_died(const JobInfo& /*job*/, const RankSet& /*ranks*/) {}
    // Another job is being removed from this shell.
    virtual void job_removed(const JobInfo& /*job*/) {}
};

} // namespace jobshell
