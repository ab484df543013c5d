#pragma once

#include "channel.hpp"

#include <chrono>
#include <vector>

namespace jobshell::probe {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// Each sample is the mean time of `batch` operations in a row.
struct Samples {
    std::vector<Seconds> times;
    unsigned batch = 1;
};

// Every rank calls these. They take about `budget` by rank 0's clock, and throw if a fence lets a
// rank out early or a value is wrong.
Samples time_fences(Channel& channel, Seconds budget);
Samples time_modexes(Channel& channel, size_t value_bytes, Seconds budget);

// One sample: the time until `children` copies of the probe have started and connected to this
// process.
Samples time_spawn(char* probe, unsigned children);
void answer_spawn(const char* parent);

// One sample: the time to run the command `jobs` times. Throws if any run fails.
Samples time_sweep(unsigned at_a_time, unsigned jobs, char** command);

} // namespace jobshell::probe
