#pragma once

#include "shell/inspect/stack_tree.hpp"

namespace jobshell::inspect {

// A frame, with what it takes to fold it.
struct Call {
    enum class In : uint8_t {
        program,
        library,
        mpi_library,
        system_library,
        openmp_runtime,
        interpreter,    // CPython's own compiled code
        python_script,  // the rest are frames of Python code
        python_package, // under site-packages
        python_stdlib,
    };

    Frame frame;
    In in = In::library;
    bool has_symbol = false;

    bool is_python() const { return in >= In::python_script; }
};

} // namespace jobshell::inspect
