#include "shell/node/orphan_sweep.hpp"

namespace jobshell {

OrphanSweep::OrphanSweep(EventLoop& loop, Children& children, Duration time_to_die,
                         std::function<bool(pid_t)> is_ours, OnDone on_done)
    : children_(children), time_to_die_(time_to_die), is_ours_(std::move(is_ours)),
      on_done_(std::move(on_done)), next_sweep_(loop, [this] { sweep(); }) {
    next_sweep_.start({});
}

void OrphanSweep::sweep() {
    std::vector<pid_t> left = children_.orphans();
    std::erase_if(left, [this](pid_t pid) { return !killed_.contains(pid) && !is_ours_(pid); });
    for (const pid_t pid : left) {
        if (killed_.insert(pid).second) {
            kill_orphan(pid);
            last_kill_ = Clock::now();
        }
    }
    if (!left.empty() && Clock::now() - last_kill_ < time_to_die_)
        return next_sweep_.start(Duration(1));
    std::erase_if(left, Guardian::is_guardian);
    for (const pid_t pid : left)
        children_.stop_waiting_for(pid);
    on_done_(left);
}

} // namespace jobshell
