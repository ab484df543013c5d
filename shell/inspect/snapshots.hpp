#pragma once

#include "shell/inspect/messages.hpp"
#include "support/event_loop.hpp"

namespace jobshell::inspect {

// Stops each task's worker just long enough to copy its registers and stack. The shell does this
// itself, since under Yama only an ancestor may. A task that cannot be stopped gets a note.
// This blocks, and meanwhile wait() in other threads may report a child as stopped.
std::vector<Snapshot> take_snapshots(std::span<const Task> tasks, Clock::time_point deadline);

} // namespace jobshell::inspect
