#include "shell/root/signal_relay.hpp"

#include "shell/process/own_process.hpp"

namespace jobshell {
namespace {

constexpr Duration time_to_repeat{200};
constexpr Duration time_to_reach_all{1000};

std::vector<int> watched_signals() {
    std::vector<int> signals = forwarded_signals();
    signals.push_back(SIGTSTP);
    return signals;
}

bool was_recent(const auto& times, int signal, Duration limit) {
    const auto time = times.find(signal);
    return time != times.end() && Clock::now() - time->second < limit;
}

} // namespace

SignalRelay::SignalRelay(EventLoop& loop, Actions actions)
    : actions_(std::move(actions)),
      watch_(loop, watched_signals(), std::bind_front(&SignalRelay::sent_to_root, this)) {}

void SignalRelay::sent_to_root(int signal, pid_t sender) {
    if (signal == SIGTSTP)
        return actions_.suspend();
    if (sender == getpgrp() && was_recent(at_root_, signal, time_to_repeat))
        return;
    if (signal == SIGINT && was_interrupted_)
        return actions_.kill_at_once();
    was_interrupted_ = was_interrupted_ || ends_a_job(signal);
    at_root_[signal] = Clock::now();
    if (!was_recent(at_node_, signal, time_to_reach_all))
        actions_.pass_on(signal, "");
}

void SignalRelay::sent_to_node(int signal, const std::string& host) {
    if (was_recent(at_root_, signal, time_to_reach_all) ||
        was_recent(at_node_, signal, time_to_reach_all))
        return;
    at_node_[signal] = Clock::now();
    actions_.pass_on(signal, ", sent to the shell on " + host);
}

} // namespace jobshell
