#pragma once

#include "pmix_server/exchange/namespace.hpp"

namespace jobshell::pmi {

// Speaks PMI-1 and PMI-2, on a socket that each task inherits and on a port for those that lose it.
std::unique_ptr<FrontEnd> make_front_end(Namespace& nspace, bool offers_topology_file);

} // namespace jobshell::pmi
