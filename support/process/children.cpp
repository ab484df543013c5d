#include "support/process/children.hpp"

#include "support/process/proc.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <thread>

namespace jobshell {
namespace {

// Short, since the event loop is blocked meanwhile.
constexpr Duration longest_wait_for_dying{1000};
constexpr Duration longest_wait_at_exit{5000};

// Whether the child can be reaped by the deadline. Most can at once, so the sleeps start short.
bool ends_by(pid_t pid, Clock::time_point deadline) {
    for (const Clock::time_point start = Clock::now();;) {
        siginfo_t info{};
        if (waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0)
            return true;
        const Clock::time_point now = Clock::now();
        if (now >= deadline)
            return false;
        std::this_thread::sleep_for(std::chrono::microseconds(10) + (now - start) / 16);
    }
}

void signal_group(pid_t leader, int number) {
    kill(-leader, number);
    if (getpgid(leader) != leader) // it has moved to another group
        kill(leader, number);
}

} // namespace

void PendingChild::spawn(const Launch& launch) {
    if (pid_t expected = queued; !state_.compare_exchange_strong(expected, forking))
        return;
    try {
        jobshell::spawn(launch, &state_);
    } catch (const std::exception&) {
        pid_t expected = forking;
        state_.compare_exchange_strong(expected, cancelled);
        throw;
    }
}

bool PendingChild::cancel() {
    pid_t expected = queued;
    return state_.compare_exchange_strong(expected, cancelled) || pid() == 0;
}

// The child stores its pid before it does anything that could block.
pid_t PendingChild::pid() const {
    while (state_ == forking)
        std::this_thread::yield();
    return known_pid();
}

Children::Children(EventLoop& loop, Guardian& guardian)
    : guardian_(guardian), foreign_(proc::own_children()),
      // Pending SIGCHLDs merge into one, which names the first child to exit. Reap that child
      // first, since it may have caused the other exits.
      exits_(loop, {SIGCHLD},
             [this](int /*signal*/, pid_t first) {
                 backlog_.start({});
                 reap(first);
             }),
      backlog_(loop, [this] {
          if (reap(-1))
              backlog_.start({});
      }) {}

// We adopt the children of each process that dies, so repeat until none is left.
Children::~Children() {
    for (const auto& [child, on_exit] : pending_)
        child->cancel();
    try {
        collect_started();
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): the rest are killed as orphans
    }
    std::vector<pid_t> dying;
    for (const auto& [pid, child] : running_) {
        signal_group(pid, SIGKILL);
        dying.push_back(pid);
    }
    const Clock::time_point deadline = Clock::now() + longest_wait_at_exit;
    do {
        for (const pid_t pid : dying) {
            if (ends_by(pid, deadline))
                waitpid(pid, nullptr, WNOHANG);
            else
                foreign_.push_back(pid);
            if (const auto child = running_.extract(pid))
                guardian_.release(child.mapped().slot);
        }
        dying = orphans_among(proc::own_children());
        std::ranges::for_each(dying, kill_orphan);
    } while (!dying.empty() && Clock::now() < deadline);
}

pid_t Children::start(const Launch& launch, Guardian::Role role, OnExit on_exit) {
    const pid_t pid = spawn(launch);
    running_[pid] = {guardian_.guard(pid, role), std::move(on_exit)};
    return pid;
}

std::shared_ptr<PendingChild> Children::expect(OnExit on_exit) {
    collect_started();
    return pending_.emplace_back(std::make_shared<PendingChild>(), std::move(on_exit)).first;
}

void Children::collect_started() {
    pending_.remove_if([this](auto& entry) {
        const pid_t pid = entry.first->known_pid();
        if (pid != 0)
            running_[pid] = {guardian_.guard(pid, Guardian::Role::task), std::move(entry.second)};
        return pid != 0 || entry.first->never_starts();
    });
}

void Children::collect_forked() {
    for (const auto& [child, on_exit] : pending_)
        std::ignore = child->pid();
    collect_started();
}

void Children::signal(pid_t pid, int number) {
    collect_started();
    if (running_.contains(pid))
        signal_group(pid, number);
}

// A stopped guardian could not clean up if its shell were killed.
void Children::signal_family(pid_t pid, int number) {
    signal(pid, number);
    proc::for_each_in_family(pid, [number](pid_t member) {
        if (!Guardian::is_guardian(member))
            kill(member, number);
    });
}

bool Children::reap_if_dying(pid_t pid) {
    if (!proc::is_dying(pid))
        return false;
    if (!has_waited_in_vain_)
        has_waited_in_vain_ = !ends_by(pid, Clock::now() + longest_wait_for_dying);
    reap(pid);
    return true;
}

void Children::stop_waiting_for(pid_t pid) {
    collect_started();
    if (const auto child = running_.extract(pid))
        guardian_.release(child.mapped().slot);
    foreign_.push_back(pid);
}

bool Children::reap(pid_t which) {
    int status = 0;
    rusage usage{};
    const pid_t pid = wait4(which, &status, WNOHANG, &usage);
    if (pid <= 0 || WIFSTOPPED(status)) // a task that is held for a debugger
        return pid > 0;
    collect_started();
    if (!running_.contains(pid)) // it may have died before its thread reported the pid
        collect_forked();
    std::erase(foreign_, pid);
    if (auto ended = running_.extract(pid)) {
        guardian_.release(ended.mapped().slot);
        ended.mapped().on_exit({WIFEXITED(status) ? WEXITSTATUS(status) : 0,
                                WIFSIGNALED(status) ? WTERMSIG(status) : 0, usage});
    }
    return true;
}

std::vector<pid_t> Children::orphans() {
    std::vector<pid_t> pids = proc::own_children();
    collect_forked();
    return orphans_among(std::move(pids));
}

std::vector<pid_t> Children::orphans_among(std::vector<pid_t> pids) const {
    std::erase_if(pids, [this](pid_t pid) {
        return running_.contains(pid) || std::ranges::count(foreign_, pid) > 0;
    });
    return pids;
}

void kill_orphan(pid_t pid) {
    if (!Guardian::is_guardian(pid))
        kill(pid, SIGKILL);
}

} // namespace jobshell
