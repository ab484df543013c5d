#pragma once

#include "shell/inspect/messages.hpp"
#include "support/fd.hpp"
#include "support/process/children.hpp"

namespace jobshell::inspect {

// The shell's sockets to a js-unwind.
struct UnwinderLink {
    Fd snapshots;
    Fd answers;
    Fd unwinders_output; // for the shell to add answers of its own
};

// Owns one js-unwind, and belongs to the loop. Killing the process, even a stopped one, frees any
// thread that is blocked on its sockets.
class UnwinderProcess {
public:
    explicit UnwinderProcess(Children& children) : children_(children) {}
    ~UnwinderProcess();
    UnwinderProcess(const UnwinderProcess&) = delete;
    UnwinderProcess& operator=(const UnwinderProcess&) = delete;

    UnwinderLink start(const UnwindRequest& request);

private:
    Children& children_;
    std::shared_ptr<pid_t> pid_ = std::make_shared<pid_t>(0); // 0 again once it has been reaped
};

// Blocks while the unwinder is busy.
void send_snapshot(const Fd& snapshots, const ProcessSnapshot& process);

} // namespace jobshell::inspect
