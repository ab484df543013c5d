#pragma once

#include <string_view>

namespace jobshell::native {

// Whether -o pmix.trace is on.
bool tracing();

// Adds a line to the trace, unless this process has already added the same line.
void trace(std::string_view kind, std::string_view subject, std::string_view outcome) noexcept;

} // namespace jobshell::native
