#pragma once

#include "shell/inspect/unwinder/call.hpp"

namespace jobshell::inspect {

// Leaves what the user wrote, and the MPI or C library function that it called. What comes before
// main goes, and so do those libraries' inner frames, which differ from moment to moment.
std::vector<Call> folded(const std::vector<Call>& calls);

// Whether it is a named function of MPI or of the C library.
bool is_library_call(const Call& call);

} // namespace jobshell::inspect
