#pragma once

#include "support/environment.hpp"

#include <tuple>

namespace jobshell {

// What planning needs to know of the process that asks for a job.
struct Caller {
    Environment environment;
    std::string directory; // absolute; empty if it has been removed
    bool stdout_is_terminal = false;

    // The path as the caller means it. An empty one stays empty.
    std::string absolute(std::string_view path) const;

    static auto fields(auto& self) {
        return std::tie(self.environment, self.directory, self.stdout_is_terminal);
    }
};

// This process.
Caller own_caller();

} // namespace jobshell
