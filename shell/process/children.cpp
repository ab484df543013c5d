#include "shell/process/children.hpp"

#include "shell/process/proc.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <thread>

namespace jobshell {
namespace {

// The loop stands still meanwhile.
constexpr Duration longest_wait_for_dying{1000};

// Whether the child can be reaped by then. Most can at once, so the naps start short.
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

} // namespace

Children::Children(EventLoop& loop, Guardian& guardian, Duration time_to_die)
    : guardian_(guardian), time_to_die_(time_to_die), foreign_(proc::own_children()),
      // Signals that pile up become one, from the first to end. That one may be why the rest did.
      exits_(loop, {SIGCHLD},
             [this](int /*signal*/, pid_t first) {
                 backlog_.start({});
                 reap(first);
             }),
      backlog_(loop, [this] {
          if (reap(-1))
              backlog_.start({});
      }) {}

Children::~Children() {
    for (const auto& [pid, child] : running_)
        signal(pid, SIGKILL);
    const std::map<pid_t, Child> killed = std::exchange(running_, {});
    end_orphans();
    for (const auto& [pid, child] : killed)
        guardian_.release(child.ward);
}

pid_t Children::start(const Launch& launch, Guardian::Ward kind, OnExit on_exit) {
    const pid_t pid = spawn(launch);
    running_[pid] = {guardian_.guard(pid, kind), std::move(on_exit)};
    return pid;
}

void Children::signal(pid_t pid, int number) {
    if (!running_.contains(pid))
        return;
    kill(-pid, number);
    if (getpgid(pid) != pid) // it has moved to another group
        kill(pid, number);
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

void Children::forsake(pid_t pid) {
    guardian_.release(running_.extract(pid).mapped().ward);
    foreign_.push_back(pid);
}

bool Children::reap(pid_t which) {
    int status = 0;
    rusage usage{};
    const pid_t pid = wait4(which, &status, WNOHANG, &usage);
    if (auto ended = running_.extract(pid)) {
        guardian_.release(ended.mapped().ward);
        ended.mapped().on_exit({WIFEXITED(status) ? WEXITSTATUS(status) : 0,
                                WIFSIGNALED(status) ? WTERMSIG(status) : 0, usage});
    }
    return pid > 0;
}

// Each one that dies hands its own children to us, so this goes on until there are none.
std::vector<pid_t> Children::end_orphans() {
    std::vector<pid_t> survivors;
    for (bool found = true; found;) {
        std::vector<pid_t> dying;
        std::vector<pid_t> guardians; // of jobshells that tasks ran; they clean up and go
        for (const pid_t pid : proc::own_children()) {
            if (running_.contains(pid) || std::count(foreign_.begin(), foreign_.end(), pid) > 0)
                continue;
            if (Guardian::is_guardian(pid))
                guardians.push_back(pid);
            else if (kill(pid, SIGKILL) == 0)
                dying.push_back(pid);
        }
        const Clock::time_point deadline = Clock::now() + time_to_die_;
        for (const pid_t pid : dying.empty() ? guardians : dying) {
            if (dying.empty() || ends_by(pid, deadline)) {
                waitpid(pid, nullptr, 0);
            } else {
                survivors.push_back(pid);
                foreign_.push_back(pid);
            }
        }
        found = !dying.empty() || !guardians.empty();
    }
    return survivors;
}

} // namespace jobshell
