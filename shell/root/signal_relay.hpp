#pragma once

#include "support/event_loop.hpp"

#include <map>

namespace jobshell {

// Decides what the signals that shells get mean for the job. One may come more than once, and the
// tasks must get it once: a scheduler signals the shell of every node, and `timeout` signals its
// child and then its process group.
class SignalRelay {
public:
    struct Actions {
        std::function<void(int signal, const std::string& whom)> pass_on;
        Callback kill_at_once;
        Callback suspend;
    };

    SignalRelay(EventLoop& loop, Actions actions);

    void sent_to_node(int signal, const std::string& host);

private:
    using Times = std::map<int, Clock::time_point>;

    void sent_to_root(int signal, pid_t sender);

    Actions actions_;
    Times at_root_;
    Times at_node_;
    bool was_interrupted_ = false;
    SignalWatch watch_;
};

} // namespace jobshell
