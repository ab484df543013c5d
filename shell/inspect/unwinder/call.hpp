#pragma once

#include "shell/inspect/stack_tree.hpp"

namespace jobshell::inspect {

// A frame, with what it takes to fold it.
struct Call {
    enum class In : uint8_t { program, library, mpi_library, system_library };

    Frame frame;
    In in = In::library;
    bool has_symbol = false;
};

} // namespace jobshell::inspect
