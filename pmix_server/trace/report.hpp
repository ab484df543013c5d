#pragma once

#include <string>
#include <string_view>

namespace jobshell {

// Makes the report of `-o pmix.trace` from the lines that tasks wrote. Repeats count once, and
// lines that make no sense are passed over.
std::string trace_report(std::string_view lines);

} // namespace jobshell
