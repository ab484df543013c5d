#pragma once

#include "support/event_loop.hpp"

#include <csignal>
#include <map>

namespace jobshell {

// Decides what the signals that shells get mean for the job. A signal may arrive more than once,
// but the tasks must get it once: a scheduler signals the shell of every node, and `timeout`
// signals its child and then its process group.
class SignalRelay {
public:
    struct Signal {
        int number = 0;
        std::string route;          // "" for the user's own jobshell, or ", sent to jobshell on n2"
        bool reached_tasks = false; // the scheduler signalled the tasks too
        pid_t sender = -1;          // 0 for the terminal
        bool from_group_leader = false; // this identifies `timeout`

        bool is_ctrl_c() const { return number == SIGINT && sender == 0; }
        // A family prints a cause only once, so it and its jobs must word this alike.
        std::string as_cause() const;
    };
    enum class Action : uint8_t { ignore, pass_on, kill };

    Action judge(const Signal& signal, Clock::time_point now = Clock::now());

private:
    // The copies of one signal that came close together.
    struct Burst {
        Clock::time_point last;
        unsigned passed_on = 0;
        std::map<std::string, unsigned> count_by_route;
    };
    struct Arrival {
        Signal signal;
        Clock::time_point time;
    };

    bool repeats_last(const Signal& signal, Clock::time_point now) const;

    std::map<int, Burst> bursts_;
    std::map<std::string, Arrival> last_by_route_;
    std::map<std::string, Clock::time_point> first_ending_by_route_;
};

} // namespace jobshell
