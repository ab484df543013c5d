#pragma once

#include "personalities/edits.hpp"

#include <sys/types.h>

#include <span>

namespace jobshell {

struct Launch {
    std::string program; // absolute
    std::span<const std::string> argv;
    std::vector<std::string> environment;
    std::string directory;
    std::vector<int> descriptors; // become 0, 1, 2 and so on; all others are closed
    std::span<const Limit> limits;
    std::span<const unsigned> cpus; // empty to stay unbound
    bool dies_with_shell = false;
};

// Starts a program as the leader of a new process group. Throws if it could not be executed.
pid_t spawn(const Launch& launch);

} // namespace jobshell
