#pragma once

#include <string>

namespace jobshell {

// Whether Open MPI 5 would read this value of --output as directives, such as "tag".
bool is_output_directive(const std::string& value);

} // namespace jobshell
