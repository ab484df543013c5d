#pragma once

#include "shell/inspect/messages.hpp"
#include "support/fd.hpp"

namespace jobshell::inspect {

// Has the kernel copy a running thread's registers and stack at a timer interrupt. The thread gets
// no signal and is not stopped, so none of its system calls can be cut short.
class PerfSampler {
public:
    explicit PerfSampler(pid_t thread);
    ~PerfSampler();
    PerfSampler(const PerfSampler&) = delete;
    PerfSampler& operator=(const PerfSampler&) = delete;

    // False if kernel.perf_event_paranoid or a seccomp filter forbids it.
    bool is_available() const { return ring_ != nullptr; }

    // Asks for one sample, unless one is due already. It is taken when the thread next runs.
    void request();
    // False if the sample has not come yet.
    bool collect(ThreadSnapshot& thread);

private:
    Fd event_;
    char* ring_ = nullptr;
    bool is_requested_ = false;
};

} // namespace jobshell::inspect
