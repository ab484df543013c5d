#pragma once

// All that depends on the processor.

#include "shell/inspect/messages.hpp"

namespace jobshell::inspect {

// Fills in the snapshot's registers. False unless the thread is traced and has stopped.
bool read_registers(pid_t thread, Snapshot& snapshot);

// For a thread of which only these two are known.
void set_registers(Snapshot& snapshot, uint64_t stack_pointer, uint64_t program_counter);

// Linux restarts most system calls after a stop, but fails a few, such as epoll_wait, with EINTR.
// This has those restarted too. It does so on x86-64 only.
void restart_interrupted_call(pid_t thread);

} // namespace jobshell::inspect
