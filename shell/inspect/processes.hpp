#pragma once

// What /proc says about a task. A task that is stuck in the kernel can block these calls.

#include "shell/inspect/findings.hpp"

namespace jobshell::inspect {

// The process that does a task's work.
struct MainProcess {
    pid_t pid = 0;
    bool has_mpi = false;
};

// The first of the task and its descendants that has loaded an MPI library. Failing that, the
// child that a wrapper waits for.
MainProcess find_main_process(pid_t task);

// The task's other processes whose stacks may matter: the main one's descendants, and those that
// run its program or an MPI. Wrappers are left out.
std::vector<pid_t> further_processes(pid_t task, pid_t main_process);

// Whether it runs a shell, or a tool such as `time` that only starts another program.
bool runs_wrapper_program(pid_t pid);

// The main thread, unless it has ended before the others. 0 if all have.
pid_t leading_thread(pid_t pid);

// The letter that ps shows; 'X' for a thread that has gone.
char state_of(pid_t thread);

// The kernel function that a thread sleeps in, if the kernel tells.
std::string kernel_function_of(pid_t thread);

// The last number on a line of /proc/PID/status, such as "TracerPid:"; 0 if there is none.
pid_t status_number(pid_t thread, std::string_view label);

// What a link in /proc/PID points to.
std::string link_target(pid_t pid, const std::string& link);

// Takes a fifth of a second, to measure the use of CPUs.
std::vector<RankStatus> measure_statuses(std::span<const Task> tasks);

} // namespace jobshell::inspect
