#include "shell/process/children.hpp"

#include "shell/process/proc.hpp"

#include <sys/wait.h>

#include <algorithm>

namespace jobshell {

Children::Children(EventLoop& loop, Guardian& guardian)
    : guardian_(guardian), foreign_(proc::own_children()),
      // Signals that pile up become one, from the first to end. That one may be why the rest did.
      exits_(loop, {SIGCHLD},
             [this](int /*signal*/, pid_t first) {
                 backlog_.start({});
                 reap(first, WNOHANG);
             }),
      backlog_(loop, [this] {
          if (reap(-1, WNOHANG))
              backlog_.start({});
      }) {}

Children::~Children() {
    for (const auto& [pid, child] : running_)
        signal(pid, SIGKILL);
    for (const auto& [pid, child] : std::exchange(running_, {})) {
        waitpid(pid, nullptr, 0);
        guardian_.release(child.ward);
    }
    end_orphans();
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

void Children::reap_if_dying(pid_t pid) {
    if (proc::is_dying(pid))
        reap(pid, 0);
}

bool Children::reap(pid_t which, int options) {
    int status = 0;
    rusage usage{};
    const pid_t pid = wait4(which, &status, options, &usage);
    if (auto ended = running_.extract(pid)) {
        guardian_.release(ended.mapped().ward);
        ended.mapped().on_exit({WIFEXITED(status) ? WEXITSTATUS(status) : 0,
                                WIFSIGNALED(status) ? WTERMSIG(status) : 0, usage});
    }
    return pid > 0;
}

// Each one that dies hands its own children to us, so this goes on until there are none.
void Children::end_orphans() {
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
        for (const pid_t pid : dying.empty() ? guardians : dying)
            waitpid(pid, nullptr, 0);
        found = !dying.empty() || !guardians.empty();
    }
}

} // namespace jobshell
