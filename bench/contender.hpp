#pragma once

#include "bench/launcher.hpp"
#include "bench/settings.hpp"

namespace jobshell::bench {

// Benchmarks one launcher on one case: runs it, checks its output and collects the samples.
class Contender {
public:
    Contender(Case what, const Launcher& launcher, Command command);

    const std::string& name() const { return entry_.launcher; }

    // Launches until the budget is spent. Does nothing after a launch has failed or hung.
    void take_turn(Runner& runner, const Settings& settings);
    LauncherResult result() const;

private:
    void record(const Outcome& outcome);
    void record_probe_samples(const std::string& output);

    Case case_;
    Command command_;
    LauncherResult entry_;
    std::vector<double> samples_;
};

} // namespace jobshell::bench
