#pragma once

#include "pmix_server/native/preload/interface.h"

namespace jobshell::native {

inline OwnLibpmix own_libpmix{[](const char* /*name*/) -> void* { return nullptr; }, [] {}};

// Initialises it once, as a tool that connects to no server, and leaves it so.
void start_own_libpmix();

} // namespace jobshell::native
