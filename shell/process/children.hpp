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

    Children(EventLoop& loop, Guardian& guardian);
    ~Children(); // kills them all
    Children(const Children&) = delete;
    Children& operator=(const Children&) = delete;

    pid_t start(const Launch& launch, Guardian::Ward kind, OnExit on_exit);

    // Reaches the child's whole process group, unless the child has been reaped.
    void signal(pid_t pid, int number);

    void reap_if_dying(pid_t pid);

    // Kills and reaps what the children have left running.
    void end_orphans();

private:
    struct Child {
        size_t ward = 0;
        OnExit on_exit;
    };

    bool reap(pid_t which, int options);

    Guardian& guardian_;
    std::vector<pid_t> foreign_; // the guardian, and children of the program that exec'd jobshell
    std::map<pid_t, Child> running_;
    SignalWatch exits_;
    Timer backlog_;
};

} // namespace jobshell
