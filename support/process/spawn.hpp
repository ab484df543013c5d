#pragma once

#include "support/environment.hpp"
#include "support/limit.hpp"

#include <sys/types.h>

#include <atomic>
#include <span>

namespace jobshell {

struct Launch {
    std::string program; // absolute
    std::span<const std::string> argv;
    std::vector<std::string> environment;
    std::string directory;
    std::vector<int> descriptors;           // become 0, 1, 2 and so on; all others are closed
    bool keeps_callers_descriptors = false; // those that jobshell inherited stay open too
    std::span<const Limit> limits;
    std::span<const unsigned> cpus;         // empty to stay unbound
    std::span<const unsigned> memory_nodes; // empty for no memory policy
    bool interleaves_memory = false;        // over those nodes, rather than keeping to them
    bool dies_with_shell = false;           // strictly, it dies with the thread that starts it

    enum class Group : uint8_t {
        own,
        own_session, // with descriptor 0 as its controlling terminal
        callers,
    };
    Group group = Group::own;
    std::span<const Limit> caller_limits; // apply before `limits`
    bool starts_stopped = false;          // at its first instruction, for a debugger
};

// Starts a program, and returns once it is executed, which a file system can delay without end.
// Throws if it could not be. Given `announced`, the child stores its pid there before it touches a
// file, and the caller reaps it even if it fails.
pid_t spawn(const Launch& launch, std::atomic<pid_t>* announced = nullptr);

} // namespace jobshell
