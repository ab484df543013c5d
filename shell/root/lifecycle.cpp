#include "shell/root/lifecycle.hpp"

namespace jobshell {

Lifecycle::Lifecycle(std::vector<Vertex> shells, Duration kill_timeout, Actions actions)
    : shells_(std::move(shells)), kill_timeout_(kill_timeout), actions_(std::move(actions)),
      awaited_(shells_.begin(), shells_.end()) {}

void Lifecycle::reached(Vertex shell, report::Stage stage) {
    const Phase ended = stage == report::Stage::ready  ? Phase::preparing
                        : stage == report::Stage::idle ? Phase::running
                                                       : Phase::finishing;
    if (ended == phase_ && awaited_.erase(shell) > 0)
        advance_if_complete();
}

void Lifecycle::lost(const VertexSet& shells) {
    const auto is_lost = [&](Vertex shell) { return shells.contains(shell); };
    if (std::erase_if(shells_, is_lost) > 0 && phase_ == Phase::preparing)
        return end_tasks(0); // a job that cannot run everywhere starts nowhere
    if (std::erase_if(awaited_, is_lost) > 0)
        advance_if_complete();
}

void Lifecycle::advance_if_complete() {
    while (awaited_.empty() && phase_ != Phase::closed)
        enter(static_cast<Phase>(static_cast<int>(phase_) + 1));
}

void Lifecycle::enter(Phase phase) {
    phase_ = phase;
    awaited_.clear();
    if (phase != Phase::closed) {
        awaited_.insert(shells_.begin(), shells_.end());
        actions_.order(phase == Phase::running ? order::Step::start : order::Step::finish);
    }
    if (phase == Phase::finishing && is_ending_)
        watch_for_silence();
    actions_.entered(phase);
}

void Lifecycle::end_tasks(int signal) {
    const bool was_ending = std::exchange(is_ending_, true);
    switch (phase_) {
    case Phase::preparing:
        return enter(Phase::closed);
    case Phase::running:
        actions_.order(order::Signal{signal, true});
        if (!was_ending)
            actions_.set_kill_alarm(kill_timeout_);
        return;
    case Phase::finishing:
        return watch_for_silence();
    case Phase::closed:
        return;
    }
}

void Lifecycle::kill_tasks() {
    end_tasks(SIGKILL);
    if (phase_ == Phase::running)
        watch_for_silence();
}

void Lifecycle::watch_for_silence() {
    if (!std::exchange(watches_for_silence_, true))
        actions_.watch_for_silence();
}

} // namespace jobshell
