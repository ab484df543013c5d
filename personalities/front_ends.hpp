#pragma once

#include "personalities/mpis/personality.hpp"

namespace jobshell {

// What one app needs from the front ends.
struct Needs {
    std::string program; // as typed
    std::string reason;  // "uses Open MPI"
    bool pmix = false;
    bool pmi = false;
    bool certain = false; // the program's libraries prove these needs

    std::string against_native; // why the app should use OpenPMIx's own client
    bool native_impossible = false;
    bool may_lose_pmi_fd = false; // may be a wrapper around an MPI that speaks PMI
    bool may_be_container_runtime = false;
    bool takes_preload = true;
};

// Adds the PMIx that an MPI opens at run time to `links`.
Needs needs_of(const JobFacts& job, const AppFacts& app, const Personality& applied,
               const FoundMpi& found, LinkMap& links);

// Chooses the front ends, records why, and adds the native client to the apps that need it.
void choose_front_ends(const Options& options, const JobFacts& job, const std::vector<Needs>& needs,
                       Choice& choice);

} // namespace jobshell
