#pragma once

#include "pmix_server/exchange/namespace.hpp"

namespace jobshell::native {

// Serves tasks that have jobshell's own PMIx client preloaded.
std::unique_ptr<FrontEnd> make_front_end(Namespace& nspace);

} // namespace jobshell::native
