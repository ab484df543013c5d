#pragma once

#include "support/fd.hpp"

#include <cstdint>
#include <optional>

namespace jobshell {

// A pseudo-terminal that changes no byte of the output. It does not echo, as the user's own does.
struct Terminal {
    Fd master;
    Fd slave;
};

// Nothing if the machine has no more, or none at all.
std::optional<Terminal> open_terminal(uint16_t rows, uint16_t columns);

// Whether a program edits lines there itself, or has put a child in the foreground. Debuggers do.
bool is_taken_over(const Fd& master);

} // namespace jobshell
