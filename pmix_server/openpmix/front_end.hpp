#pragma once

#include "pmix_server/exchange/namespace.hpp"

namespace jobshell::openpmix {

class ServerHost;

// One for each shell. It starts nothing yet.
std::shared_ptr<ServerHost> make_server_host(Exchange& exchange, std::string library_path);

// For tasks that bring their own PMIx client. Null if the loopback interface is down.
std::unique_ptr<FrontEnd> make_front_end(Namespace& nspace, std::shared_ptr<ServerHost> host);

} // namespace jobshell::openpmix
