#pragma once

#include "shell/process/children.hpp"

namespace jobshell {

// Kills what a job's tasks have left running, without holding up the loop. Each process that dies
// hands its own children to the shell, so it goes on until there are none.
class OrphanSweep {
public:
    using OnDone = std::function<void(const std::vector<pid_t>& survivors)>;

    OrphanSweep(EventLoop& loop, Children& children, Duration time_to_die,
                std::function<bool(pid_t)> is_ours, OnDone on_done);

private:
    void sweep();

    Children& children_;
    Duration time_to_die_;
    std::function<bool(pid_t)> is_ours_;
    OnDone on_done_;
    std::set<pid_t> killed_;
    Clock::time_point last_kill_;
    Timer next_sweep_;
};

} // namespace jobshell
