#pragma once

#include <cstdint>
#include <string>

namespace jobshell {

// A soft resource limit for tasks. It is capped at the node's hard limit.
struct Limit {
    int resource = 0; // RLIMIT_*
    uint64_t soft = 0;
    std::string origin;
    bool is_minimum = false; // a higher limit stays
};

} // namespace jobshell
