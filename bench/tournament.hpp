#pragma once

#include "bench/launcher.hpp"
#include "bench/settings.hpp"

namespace jobshell::bench {

// Measures every case. Launchers alternate, so a change in the machine's load affects them all.
std::vector<Comparison> run_tournament(const Settings& settings,
                                       const std::vector<Launcher>& launchers,
                                       const Environment& environment, Runner& runner);

} // namespace jobshell::bench
