#pragma once

#include "support/event_loop.hpp"
#include "support/process/guardian.hpp"
#include "support/process/spawn.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <list>
#include <map>

namespace jobshell {

// A child that another thread starts, so that a slow exec does not stop the loop.
class PendingChild {
public:
    // Call this on the starting thread. Like spawn(), but does nothing if the child was cancelled.
    void spawn(const Launch& launch);

    // Call this on the loop. True if the child will never start.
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

// The processes that a shell starts, and the orphans that they leave.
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

    // Returns whether the process was dying. If it dies slowly, the loop reaps it as usual.
    bool reap_if_dying(pid_t pid);
    // For a process that SIGKILL has not ended: it is stuck in the kernel, or held by a debugger.
    void stop_waiting_for(pid_t pid);

    // What the children have left running, or dead but not yet reaped.
    std::vector<pid_t> orphans();

private:
    struct Child {
        size_t slot = 0; // from Guardian::guard()
        OnExit on_exit;
    };

    void collect_started();
    void collect_forked(); // also waits for the forks that are under way
    bool reap(pid_t which);
    std::vector<pid_t> orphans_among(std::vector<pid_t> pids) const;

    Guardian& guardian_;
    bool has_waited_in_vain_ = false;
    // Children that are not orphans: the guardian, abandoned processes, and children of the program
    // that exec'd jobshell.
    std::vector<pid_t> foreign_;
    std::list<std::pair<std::shared_ptr<PendingChild>, OnExit>> pending_;
    std::map<pid_t, Child> running_;
    SignalWatch exits_;
    Timer backlog_;
};

// Spares a guardian, which cleans up after a jobshell that a task ran, and then exits.
void kill_orphan(pid_t pid);

} // namespace jobshell
