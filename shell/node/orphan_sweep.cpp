#include "shell/node/orphan_sweep.hpp"

#include "support/process/proc.hpp"

#include <fmt/core.h>

namespace jobshell {

OrphanSweep::OrphanSweep(EventLoop& loop, Children& children, Rules rules, OnDone on_done)
    : children_(children), rules_(std::move(rules)), on_done_(std::move(on_done)),
      next_sweep_(loop, [this] { sweep(); }) {
    next_sweep_.start({});
}

// Only a daemon that would be spared is worth a wait for a process that sleeps.
bool OrphanSweep::may_become_daemon(pid_t pid) const {
    if (rules_.spares_daemons)
        return true;
    const char state = proc::Stat(pid).state();
    return rules_.tasks_succeeded && killed_.empty() && (state == 'R' || state == 'D') &&
           !rules_.is_daemon(pid);
}

void OrphanSweep::sweep() {
    constexpr Duration time_to_detach{250}; // a task may end before its daemon has called setsid()
    std::vector<pid_t> left = children_.orphans();
    std::erase_if(left, [this](pid_t pid) {
        if (killed_.contains(pid))
            return false;
        if (!rules_.is_ours(pid))
            return true;
        const bool is_spared =
            rules_.spares_daemons && rules_.is_daemon(pid) && !Guardian::is_guardian(pid);
        if (is_spared)
            children_.stop_waiting_for(pid);
        return is_spared;
    });
    const Clock::time_point now = Clock::now();
    first_sweep_ = first_sweep_.value_or(now);
    if (now - *first_sweep_ < time_to_detach &&
        std::ranges::any_of(left, std::bind_front(&OrphanSweep::may_become_daemon, this)))
        return next_sweep_.start(Duration(5));
    for (const pid_t pid : left) {
        if (!killed_.insert(pid).second)
            continue;
        if (rules_.is_daemon(pid) && !Guardian::is_guardian(pid) && !proc::is_dying(pid))
            outcome_.killed_daemons.push_back(
                fmt::format("{} (pid {})", replaced(proc::file(pid, "comm"), "\n", ""), pid));
        kill_orphan(pid);
        last_kill_ = Clock::now();
    }
    if (!left.empty() && Clock::now() - last_kill_ < rules_.time_to_die)
        return next_sweep_.start(Duration(1));
    std::erase_if(left, Guardian::is_guardian);
    for (const pid_t pid : left)
        children_.stop_waiting_for(pid);
    outcome_.survivors = left;
    on_done_(outcome_);
}

} // namespace jobshell
