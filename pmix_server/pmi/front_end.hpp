#pragma once

#include "pmix_server/exchange/namespace.hpp"

namespace jobshell::pmi {

// Speaks the PMI-1 wire protocol on a socket that each task inherits.
std::unique_ptr<FrontEnd> make_front_end(Namespace& nspace, bool offers_topology_file);

} // namespace jobshell::pmi
