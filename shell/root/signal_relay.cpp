#include "shell/root/signal_relay.hpp"

#include "support/process/own_process.hpp"

namespace jobshell {
namespace {

constexpr Duration time_to_repeat{200};
constexpr Duration time_to_reach_all{1000};

} // namespace

// Whether this signal is a duplicate. `timeout` sends a signal twice, and a wrapper such as make or
// sudo forwards one that its whole process group already got.
bool SignalRelay::repeats_last(const Signal& signal, Clock::time_point now) const {
    const auto found = last_by_route_.find(signal.route);
    if (found == last_by_route_.end() || found->second.signal.number != signal.number)
        return false;
    const auto& [last, time] = found->second;
    if (signal.from_group_leader && now - time < time_to_repeat)
        return true;
    return ends_a_job(signal.number) && signal.sender != last.sender &&
           now - time < (last.sender == 0 ? time_to_reach_all : time_to_repeat);
}

std::string SignalRelay::Signal::as_cause() const {
    return "the job was ended by " + signal_name(number) + route;
}

SignalRelay::Action SignalRelay::judge(const Signal& signal, Clock::time_point now) {
    if (repeats_last(signal, now))
        return Action::ignore;
    // Flux and systemd send a HUP with their TERM, and it may be read first.
    Arrival& last = last_by_route_[signal.route];
    const bool comes_with_hangup =
        last.signal.number == SIGHUP && now - last.time < time_to_reach_all;
    last = {signal, now};

    if ((signal.number == SIGTERM && !comes_with_hangup) || signal.number == SIGINT) {
        // Another shell's copy of a signal may come at any time, so it is no repeat. A late signal
        // to the user's own jobshell is deliberate.
        for (const auto& [route, time] : first_ending_by_route_)
            if (route == signal.route || (signal.route.empty() && now - time >= time_to_reach_all))
                return Action::kill;
    }
    if (ends_a_job(signal.number)) {
        first_ending_by_route_.try_emplace(signal.route, now);
        return std::exchange(bursts_[signal.number].passed_on, 1) == 0 ? Action::pass_on
                                                                       : Action::ignore;
    }
    Burst& burst = bursts_[signal.number];
    if (now - burst.last >= time_to_reach_all)
        burst = {};
    burst.last = now;
    if (++burst.count_by_route[signal.route] <= burst.passed_on)
        return Action::ignore;
    ++burst.passed_on;
    return Action::pass_on;
}

} // namespace jobshell
