#pragma once

#include "shell/inspect/unwinder_link.hpp"
#include "support/stream.hpp"

#include <set>

namespace jobshell::inspect {

using TakeSnapshots = std::function<std::vector<ProcessSnapshot>()>;

// Answers one query about one node's tasks, without blocking the loop. A thread of the shell reads
// /proc and copies the stacks; js-unwind, the only program that links libdw, unwinds the copies.
// So whatever becomes of the unwinder, the tasks are not held.
class Inspection {
public:
    using OnDone = std::function<void(Findings)>;

    // Calls `on_done` once, from the loop and within `time_limit`, with every task accounted for.
    // That may destroy the inspection. Destroying it earlier cancels it.
    // `take` runs on the thread. Without it, the snapshots are of the tasks as they run.
    Inspection(EventLoop& loop, Query query, std::vector<Task> tasks, Duration time_limit,
               Children& children, OnDone on_done, TakeSnapshots take = {});

private:
    size_t take_answer(std::string_view bytes);
    void finish();

    Query query_;
    std::map<Rank, RankStatus> statuses_;
    std::set<Rank> unanswered_;
    std::string why_unanswered_ = "could not be inspected in time";
    Findings findings_;
    OnDone on_done_;
    UnwinderProcess unwinder_;
    Timer end_;
    std::optional<Stream> answers_;
};

} // namespace jobshell::inspect
