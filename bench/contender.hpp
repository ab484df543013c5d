#pragma once

#include "bench/launcher.hpp"
#include "bench/settings.hpp"

namespace jobshell::bench {

// One launcher in one case: takes its turns, checks what came out, and gathers the samples.
class Contender {
public:
    Contender(Case what, const Launcher& launcher, Command command);

    const std::string& name() const { return entry_.launcher; }

    // Launches until the budget is spent. Does nothing after a launch has failed or hung.
    void take_turn(Runner& runner, const Settings& settings);
    Entry result() const;

private:
    void record(const Outcome& outcome);
    void record_probe_samples(const std::string& output);

    Case case_;
    Command command_;
    Entry entry_;
    std::vector<double> samples_;
};

} // namespace jobshell::bench
