#pragma once

#include "pmix_server/exchange/namespace.hpp"
#include "support/error.hpp"

namespace jobshell::openpmix {

class NoLoopback : public Error {
public:
    NoLoopback() : Error("OpenPMIx needs the loopback interface, which is down") {}
};

// Runs an OpenPMIx server, for tasks that bring their own client.
std::unique_ptr<FrontEnd> make_front_end(Namespace& nspace, const std::string& library_path,
                                         void* hwloc_topology);

} // namespace jobshell::openpmix
