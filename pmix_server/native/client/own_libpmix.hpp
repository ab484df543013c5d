#pragma once

#include "pmix_server/native/preload/interface.h"

namespace jobshell::native {

inline OwnLibpmix own_libpmix{[](const char* /*name*/) -> void* { return nullptr; }, [] {}};

// Initialises the program's own libpmix once, as a tool with no server, and never finalizes it.
void start_own_libpmix();

} // namespace jobshell::native
