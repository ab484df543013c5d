#pragma once

#include "support/process/children.hpp"

namespace jobshell {

// Kills what a job's tasks have left running, without blocking the loop. The shell adopts the
// children of each process that dies, so the sweep repeats until none is left.
class OrphanSweep {
public:
    struct Rules {
        Duration time_to_die{};
        bool tasks_succeeded = false;
        bool spares_daemons = false;
        std::function<bool(pid_t)> is_ours;
        std::function<bool(pid_t)> is_daemon;
    };
    struct Outcome {
        std::vector<pid_t> survivors; // those that outlived SIGKILL
        std::vector<std::string> killed_daemons;
    };
    using OnDone = std::function<void(const Outcome&)>;

    OrphanSweep(EventLoop& loop, Children& children, Rules rules, OnDone on_done);

private:
    void sweep();
    bool may_become_daemon(pid_t pid) const;

    Children& children_;
    Rules rules_;
    OnDone on_done_;
    std::set<pid_t> killed_;
    Outcome outcome_;
    std::optional<Clock::time_point> first_sweep_;
    Clock::time_point last_kill_;
    Timer next_sweep_;
};

} // namespace jobshell
