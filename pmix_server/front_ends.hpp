#pragma once

#include "pmix_server/exchange/exchange.hpp"

namespace jobshell {

namespace openpmix {
class ServerHost;
}

// Which front ends a job's tasks get.
struct FrontEndOffer {
    bool native = false;
    bool openpmix = false;
    bool pmi = false;
    bool pmi_topology_file = false;
};

// What the front ends of one shell's jobs share.
class FrontEndServers {
public:
    FrontEndServers(Exchange& exchange, std::string openpmix_library);

    // Call it only where the job has tasks.
    void offer(Namespace& nspace, const FrontEndOffer& offer);

private:
    Exchange& exchange_;
    std::string openpmix_library_;
    std::shared_ptr<openpmix::ServerHost> openpmix_;
};

} // namespace jobshell
