#pragma once

#include "support/layout.hpp"

#include <chrono>
#include <optional>

namespace jobshell::inspect {

// What sampling has found of a rank, by the time that it ends.
struct SampledUsage {
    uint64_t peak_bytes = 0;      // of its processes together
    uint64_t node_peak_bytes = 0; // of all the job's processes on its node
    uint32_t stack_samples = 0;
    uint64_t sampled_milliseconds = 0; // the time that those samples stand for
    uint64_t mpi_milliseconds = 0;

    // From 0 to 1. Nothing for a rank that has no MPI library, or has ended too soon to tell.
    std::optional<double> mpi_share() const {
        if (stack_samples < 5 || sampled_milliseconds == 0)
            return std::nullopt;
        return static_cast<double>(mpi_milliseconds) / static_cast<double>(sampled_milliseconds);
    }
};

struct RankUsage {
    Rank rank = 0;
    std::chrono::duration<double> wall_time{};
    std::chrono::duration<double> cpu_time{};
    uint64_t peak_bytes = 0;
    SampledUsage sampled;
};

} // namespace jobshell::inspect
