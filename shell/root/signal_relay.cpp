#include "shell/root/signal_relay.hpp"

#include "shell/process/own_process.hpp"

namespace jobshell {
namespace {

constexpr Duration time_to_repeat{200};
constexpr Duration time_to_reach_all{1000};

bool was_recent(const auto& times, int signal, Duration limit) {
    const auto time = times.find(signal);
    return time != times.end() && Clock::now() - time->second < limit;
}

} // namespace

void SignalRelay::sent_to_caller(const Signal& signal, bool from_group_leader) {
    if (from_group_leader && was_recent(at_caller_, signal.number, time_to_repeat))
        return;
    if (signal.number == SIGINT && was_interrupted_)
        return actions_.kill_at_once();
    was_interrupted_ = was_interrupted_ || ends_a_job(signal.number);
    at_caller_[signal.number] = Clock::now();
    if (!was_recent(at_others_, signal.number, time_to_reach_all))
        actions_.pass_on(signal);
}

void SignalRelay::sent_to_other(const Signal& signal) {
    if (was_recent(at_caller_, signal.number, time_to_reach_all) ||
        was_recent(at_others_, signal.number, time_to_reach_all))
        return;
    at_others_[signal.number] = Clock::now();
    actions_.pass_on(signal);
}

} // namespace jobshell
