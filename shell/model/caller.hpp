#pragma once

#include "support/environment.hpp"

namespace jobshell {

// Set for a pool's command. It names the socket at which the pool takes jobs.
constexpr const char* pool_variable = "JOBSHELL_POOL";

// What planning needs to know of the process that asks for a job.
struct Caller {
    Environment environment;
    std::string directory; // absolute; empty if it has been removed
    bool stdout_is_terminal = false;

    // The path as the caller means it. An empty one stays empty.
    std::string absolute(std::string_view path) const;
};

// This process.
Caller own_caller();

} // namespace jobshell
