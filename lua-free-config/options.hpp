#pragma once

#include "support/text.hpp"

#include <optional>
#include <string>

namespace jobshell {

enum class PmixChoice { automatic, native, openpmix, off };
enum class PmiChoice { automatic, on, off };

// The `-o` keys, typed, with their defaults.
struct Options {
    std::string mpi = "auto";
    PmixChoice pmix = PmixChoice::automatic;
    PmiChoice pmi = PmiChoice::automatic;
    std::string pmix_trace;

    std::optional<Duration> fence_warn = std::chrono::seconds(30);
    std::optional<Duration> fence_timeout;
    Duration kill_timeout = std::chrono::seconds(5);

    std::string iface;
    Duration connect_timeout = std::chrono::seconds(60);
    std::optional<Duration> link_timeout = std::chrono::seconds(30);
    uint32_t tree_fanout = 32;
};

} // namespace jobshell
