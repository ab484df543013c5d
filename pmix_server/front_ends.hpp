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

} // namespace jobshell
