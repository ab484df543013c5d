#pragma once

#include "shell/tree/messages.hpp"
#include "support/fd.hpp"

namespace jobshell {

// A pseudo-terminal that changes no byte of the output.
struct Terminal {
    Fd master;
    Fd slave;
};

// Nothing if no pseudo-terminal is available. With `is_users`, it neither echoes nor edits lines,
// whatever its modes say, since the user's own terminal does that. Each read of the master begins
// with a byte that is not 0 if the modes may have changed.
std::optional<Terminal> open_terminal(uint16_t rows, uint16_t columns, bool is_users);
TerminalModes read_modes(const Fd& master);

// Whether a program edits lines there itself, or has put a child in the foreground. Debuggers do.
bool is_taken_over(const Fd& master);

} // namespace jobshell
