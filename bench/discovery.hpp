#pragma once

#include "bench/launcher.hpp"
#include "bench/settings.hpp"

namespace jobshell::bench {

// Returns jobshell's front ends, the launchers given, those found on this machine, and the baseline
// ("floor"), in that order. Names are unique. Throws if a given launcher is of no known kind.
std::vector<Launcher> find_launchers(const Settings& settings, const Environment& environment,
                                     Runner& runner);

} // namespace jobshell::bench
