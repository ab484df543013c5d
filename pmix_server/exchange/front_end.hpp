#pragma once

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
    bool timed = false; // the task gives up by itself
};

// One protocol by which tasks reach the Exchange. It is called on the shell's loop only.
class FrontEnd {
public:
    virtual ~FrontEnd() = default;

    virtual void prepare_task(Rank rank, TaskContact& contact) = 0;

    // Handles what an ended task sent last, before the Exchange judges it.
    virtual void drain_task(Rank rank) = 0;
    virtual void task_ended(Rank /*rank*/) {}
    virtual void tasks_are_ending() {}
    virtual void close() {} // every task of the job has ended

    virtual void release_fence(const FenceStep& step) = 0;
    virtual bool has_entered(Rank rank, const FenceId& fence) const = 0;
    virtual std::vector<Wait> waits() = 0;

    // Fails the waits for which Exchange::is_abandoned() now holds.
    virtual void fail_abandoned_waits() = 0;

    virtual void serve_fetch(const Fetch& /*request*/) {}
    virtual void finish_fetch(const Fetched& /*answer*/) {}
};

} // namespace jobshell
