#pragma once

// The calls that the client serves itself. Each has the signature of its PMIx namesake.

#include <pmix.h>

namespace jobshell::native::served {

#define SERVED(name) decltype(::PMIx_##name) name; // NOLINT(bugprone-macro-parentheses)
#include "pmix_server/native/api_table.inc"

} // namespace jobshell::native::served
