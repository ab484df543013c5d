#pragma once

#include "shell/process/guardian.hpp"
#include "shell/process/spawn.hpp"
#include "support/event_loop.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <list>
#include <map>

namespace jobshell {

// A child that another thread starts, so that a slow exec does not stop the loop.
class PendingChild {
public:
    // On that thread. Does nothing if the child was cancelled; else as spawn().
    void spawn(const Launch& launch);

    // On the loop. True if the child will never start.
    bool cancel();
    // Zero if there is no process, yet or ever.
    pid_t pid() const;
    // The same, but it does not wait for a fork that is under way.
    pid_t known_pid() const { return std::max(state_.load(), 0); }
    bool never_starts() const { return state_ == cancelled; }

private:
    static constexpr pid_t queued = 0;
    static constexpr pid_t forking = -1;
    static constexpr pid_t cancelled = -2;
    std::atomic<pid_t> state_ = queued; // or the pid
};

// The processes that a shell starts, and the orphans of those.
class Children {
public:
    struct Exit {
        int status = 0; // if no signal ended it
        int signal = 0;
        rusage usage{};
    };
    using OnExit = std::function<void(const Exit&)>;

    Children(EventLoop& loop, Guardian& guardian);
    ~Children(); // kills them all
    Children(const Children&) = delete;
    Children& operator=(const Children&) = delete;

    // Waits for the exec, so it is for jobshell's own helpers.
    pid_t start(const Launch& launch, Guardian::Role role, OnExit on_exit);
    // For a task. `on_exit` is called if the child comes to exist, even if it cannot be executed.
    std::shared_ptr<PendingChild> expect(OnExit on_exit);

    // Reaches the child's whole process group, unless the child has been reaped.
    void signal(pid_t pid, int number);
    // Also reaches descendants in other groups, such as the tasks of a jobshell that it runs.
    void signal_family(pid_t pid, int number);

    // Whether it was dying. One that takes long over that is reaped from the loop, as usual.
    bool reap_if_dying(pid_t pid);
    // For a process that SIGKILL has not ended: it is stuck in the kernel, or held by a debugger.
    void stop_waiting_for(pid_t pid);

    // What the children have left running, or dead but not yet reaped.
    std::vector<pid_t> orphans();

private:
    struct Child {
        size_t slot = 0; // the guardian's
        OnExit on_exit;
    };

    void collect_started();
    bool reap(pid_t which);

    Guardian& guardian_;
    bool has_waited_in_vain_ = false;
    // The guardian, those that are no longer waited for, and children of the program that exec'd
    // jobshell.
    std::vector<pid_t> foreign_;
    std::list<std::pair<std::shared_ptr<PendingChild>, OnExit>> pending_;
    std::map<pid_t, Child> running_;
    SignalWatch exits_;
    Timer backlog_;
};

// A guardian is spared, since it cleans up after a jobshell that a task ran, and then goes.
void kill_orphan(pid_t pid);

} // namespace jobshell
