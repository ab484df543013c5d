#pragma once

// All that the shell must know about the processor.

#include "shell/inspect/messages.hpp"

#include <ucontext.h>

namespace jobshell::inspect {

// Fills in the snapshot's registers. False unless the thread is traced and has stopped.
bool read_registers(ThreadSnapshot& thread);

// For a thread of which only the stack pointer and program counter are known.
void set_registers(ThreadSnapshot& thread, uint64_t stack_pointer, uint64_t program_counter);

// From the context that a signal handler was given.
void set_registers(ThreadSnapshot& thread, const mcontext_t& context);

// The registers to ask perf_event_open for, and the values that a sample then holds.
uint64_t perf_register_mask();
void set_perf_registers(ThreadSnapshot& thread, std::span<const uint64_t> values);

// Linux restarts most system calls after a stop, but fails a few, such as epoll_wait, with EINTR. A
// thread that sleeps in such a call is never stopped. On x86-64, this restarts a call that the
// thread entered just before the stop.
void restart_interrupted_call(pid_t thread);

} // namespace jobshell::inspect
