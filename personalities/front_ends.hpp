#pragma once

#include "personalities/mpis/personality.hpp"

namespace jobshell {

// What one app asks of the front ends.
struct Needs {
    std::string program; // as typed
    std::string reason;  // "uses Open MPI"
    bool pmix = false;
    bool pmi = false;
    bool certain = false; // its libraries show this, so it cannot do without

    std::string against_native; // why it is better off with OpenPMIx's own client
    bool native_impossible = false;
    bool may_lose_pmi_fd = false; // it may be a wrapper around an MPI that speaks PMI
    bool takes_preload = true;
};

// Adds the PMIx that an MPI opens at run time to `links`.
Needs needs_of(const JobFacts& job, const AppFacts& app, const Personality& applied,
               const FoundMpi& found, LinkMap& links);

// Fills in the front ends and why, and gives the native client to the apps that get it.
void choose_front_ends(const Options& options, const JobFacts& job, const std::vector<Needs>& needs,
                       Choice& choice);

} // namespace jobshell
