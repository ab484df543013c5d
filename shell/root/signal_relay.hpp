#pragma once

#include "support/event_loop.hpp"

#include <map>

namespace jobshell {

// Decides what the signals that shells get mean for the job. One may come more than once, and the
// tasks must get it once: a scheduler signals the shell of every node, and `timeout` signals its
// child and then its process group.
class SignalRelay {
public:
    struct Signal {
        int number = 0;
        std::string route;          // for the message: "" or ", sent to jobshell on n2"
        bool reached_tasks = false; // the scheduler sent it to them too
    };
    struct Actions {
        std::function<void(const Signal&)> pass_on;
        Callback kill_at_once;
    };

    explicit SignalRelay(Actions actions) : actions_(std::move(actions)) {}

    // The user's jobshell got it. `from_group_leader` is how `timeout` shows itself.
    void sent_to_caller(const Signal& signal, bool from_group_leader);
    // Another node's shell got it, or the pool.
    void sent_to_other(const Signal& signal);

private:
    using Times = std::map<int, Clock::time_point>;

    Actions actions_;
    Times at_caller_;
    Times at_others_;
    bool was_interrupted_ = false;
};

} // namespace jobshell
