#pragma once

// The MPIR process acquisition interface, by which DDT, TotalView and STAT find a job's processes.

#include <sys/types.h>

#include <span>
#include <string_view>

namespace jobshell::mpir {

struct Process {
    std::string_view host;
    std::string_view executable;
    pid_t pid = 0;
};

// Whether a debugger started jobshell. It then wants the tasks held until announce_start() returns.
bool is_being_debugged();

// Copies the table, in order of rank, to where a debugger reads it. One may attach at any time.
void publish(std::span<const Process> processes);

// Each stops at the debugger's breakpoint, if there is one.
void announce_start();
void announce_abort();

} // namespace jobshell::mpir
