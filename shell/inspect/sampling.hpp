#pragma once

// What /proc says about a task. A task that is stuck in the kernel can block these calls.

#include "shell/inspect/findings.hpp"

namespace jobshell::inspect {

// The process that does a task's work.
struct Worker {
    pid_t pid = 0;
    bool has_mpi = false;
};

// The first of the task and its descendants that has loaded an MPI library. Failing that, the
// child that a wrapper waits for.
Worker find_worker(pid_t task);

// The main thread, unless it has ended before the others. 0 if all have.
pid_t leading_thread(pid_t pid);

// The letter that ps shows; 'X' for a thread that has gone.
char state_of(pid_t thread);

// The kernel function that a thread sleeps in, if the kernel tells.
std::string kernel_function_of(pid_t thread);

// The pid of the debugger that holds a thread, or 0.
pid_t tracer_of(pid_t thread);

// Takes a fifth of a second, to measure the use of CPUs.
std::vector<RankStatus> sample(std::span<const Task> tasks);

} // namespace jobshell::inspect
