#pragma once

#include "shell/inspect/unwinder/call.hpp"

namespace jobshell::inspect {

// Keeps the user's frames, and the function of MPI, OpenMP, or the C or Python library that they
// called. Drops the frames before main, and those libraries' inner frames, which differ from moment
// to moment.
std::vector<Call> folded(std::vector<Call> calls);

// Whether it is a named function of MPI or of the C library.
bool is_library_call(const Call& call);

// Whether a non-main thread's folded stack is that of an idle pool thread or a library's helper.
bool is_idle_thread(const std::vector<Call>& calls, bool is_running);

// The same for the main thread of a rank's other processes.
bool is_idle_process(const std::vector<Call>& calls);

} // namespace jobshell::inspect
