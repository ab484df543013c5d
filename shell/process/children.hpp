#pragma once

#include "shell/process/guardian.hpp"
#include "shell/process/spawn.hpp"
#include "support/event_loop.hpp"

#include <sys/resource.h>

#include <map>

namespace jobshell {

// The processes that a shell starts, and the orphans of those.
class Children {
public:
    struct Exit {
        int status = 0; // if no signal ended it
        int signal = 0;
        rusage usage{};
    };
    using OnExit = std::function<void(const Exit&)>;

    // A process that is stuck in the kernel, or held by a debugger, may never end. So none is
    // waited
    // for longer than `time_to_die`.
    Children(EventLoop& loop, Guardian& guardian, Duration time_to_die);
    ~Children(); // kills them all
    Children(const Children&) = delete;
    Children& operator=(const Children&) = delete;

    pid_t start(const Launch& launch, Guardian::Ward kind, OnExit on_exit);

    // Reaches the child's whole process group, unless the child has been reaped.
    void signal(pid_t pid, int number);

    // Also reaches descendants in other groups, such as the tasks of a jobshell that it runs.
    void signal_family(pid_t pid, int number);
    // Whether it was dying. One that takes long over that is reaped from the loop, as usual.
    bool reap_if_dying(pid_t pid);
    // Stops waiting for a child that SIGKILL has not ended.
    void forsake(pid_t pid);

    // Kills and reaps what the children have left running. Returns those that did not end.
    std::vector<pid_t> end_orphans();

private:
    struct Child {
        size_t ward = 0;
        OnExit on_exit;
    };

    bool reap(pid_t which);

    Guardian& guardian_;
    Duration time_to_die_;
    bool has_waited_in_vain_ = false;
    // The guardian, the forsaken, and children of the program that exec'd jobshell.
    std::vector<pid_t> foreign_;
    std::map<pid_t, Child> running_;
    SignalWatch exits_;
    Timer backlog_;
};

} // namespace jobshell
