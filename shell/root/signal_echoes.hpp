#pragma once

#include "support/event_loop.hpp"

#include <map>

namespace jobshell {

// Tells when one signal reaches the root more than once, so that the tasks get it once. A scheduler
// signals the shell of every node, and `timeout` signals its child and then its process group.
class SignalEchoes {
public:
    bool is_repeated_by(pid_t sender, int signal) const {
        return sender == getpgrp() && was_recent(at_root_, signal, Duration(200));
    }

    bool is_echo_at_root(pid_t sender, int signal) {
        if (is_repeated_by(sender, signal))
            return true;
        at_root_[signal] = Clock::now();
        return was_recent(at_node_, signal, time_to_reach_all);
    }

    bool is_echo_at_node(int signal) {
        if (was_recent(at_root_, signal, time_to_reach_all) ||
            was_recent(at_node_, signal, time_to_reach_all))
            return true;
        at_node_[signal] = Clock::now();
        return false;
    }

private:
    using Times = std::map<int, Clock::time_point>;
    static constexpr Duration time_to_reach_all{1000};

    static bool was_recent(const Times& times, int signal, Duration limit) {
        const auto time = times.find(signal);
        return time != times.end() && Clock::now() - time->second < limit;
    }

    Times at_root_;
    Times at_node_;
};

} // namespace jobshell
