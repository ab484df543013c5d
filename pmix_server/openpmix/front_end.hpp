#pragma once

#include "pmix_server/exchange/namespace.hpp"

namespace jobshell::openpmix {

class ServerHost;

// The server itself starts only when a client connects.
std::shared_ptr<ServerHost> make_server_host(Exchange& exchange, std::string library_path);

bool is_stuck(const ServerHost& host);

// For tasks that bring their own PMIx client. Null if the loopback interface is down.
std::unique_ptr<FrontEnd> make_front_end(Namespace& nspace, std::shared_ptr<ServerHost> host);

} // namespace jobshell::openpmix
