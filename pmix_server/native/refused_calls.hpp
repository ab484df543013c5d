#pragma once

#include <string>
#include <vector>

namespace jobshell::native {

// The calls that the native client refuses and OpenPMIx's own client can serve.
std::vector<std::string> refused_calls();

} // namespace jobshell::native
