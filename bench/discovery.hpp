#pragma once

#include "bench/launcher.hpp"
#include "bench/settings.hpp"

namespace jobshell::bench {

// jobshell's front ends, then the launchers given, then those found, then the floor. Names are
// unique. Throws if a launcher that was given is of no known kind.
std::vector<Launcher> find_launchers(const Settings& settings, const Environment& environment,
                                     Runner& runner);

} // namespace jobshell::bench
