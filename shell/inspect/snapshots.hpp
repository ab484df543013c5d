#pragma once

// Copies of threads' registers and stacks. The shell makes them itself, since under Yama only an
// ancestor may. These calls block, and meanwhile wait() in other threads may report a stop.

#include "shell/inspect/messages.hpp"
#include "support/event_loop.hpp"

namespace jobshell::inspect {

enum class Threads : uint8_t { main, all };

// Stops each thread just long enough to copy it. A thread that cannot be stopped gets a note.
std::vector<ProcessSnapshot> take_snapshots(std::span<const Task> tasks, Threads which,
                                            Clock::time_point deadline);

// The same for the first thread of each process.
void copy_by_stopping(std::span<ProcessSnapshot> processes, Clock::time_point deadline);

// Needs no stop, and gives only two registers. False if the thread is running, or has gone.
bool copy_if_asleep(ThreadSnapshot& thread);

} // namespace jobshell::inspect
