#pragma once

#include "pmix_server/exchange/exchange.hpp"

namespace jobshell {

// Which front ends a job's tasks get, and what those need to know.
struct FrontEndOffer {
    bool native = false;
    bool openpmix = false;
    bool pmi = false;
    bool pmi_topology_file = false;
    std::string openpmix_library;
    void* hwloc_topology = nullptr; // for openpmix
};

// Call it only where the job has tasks.
void offer_front_ends(Exchange& exchange, Namespace& nspace, const FrontEndOffer& offer);

// What the front ends of one shell's jobs share.
class FrontEndServers {
public:
    FrontEndServers(Exchange& exchange, std::string openpmix_library)
        : exchange_(exchange), openpmix_library_(std::move(openpmix_library)) {}

    // Call it only where the job has tasks.
    void offer(Namespace& nspace, FrontEndOffer offer) {
        offer.openpmix_library = openpmix_library_;
        offer_front_ends(exchange_, nspace, offer);
    }

private:
    Exchange& exchange_;
    std::string openpmix_library_;
};

} // namespace jobshell
