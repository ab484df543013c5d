#pragma once

#include "personalities/edits.hpp"
#include "personalities/tuning/features.hpp"
#include "personalities/tuning/tunable.hpp"

namespace jobshell {

// Derives an app's settings from the features of its job's nodes. The settings stop the MPI from
// probing for absent hardware, and make it yield the CPU where ranks outnumber CPUs.
class Tuner {
public:
    // `environment` is that of the app's tasks. This reads Open MPI's parameter files.
    Tuner(Tunable app, Environment environment);

    // Each edit's origin says why it is made.
    std::vector<Edit> edits(Features features) const;

    // OMP_NUM_THREADS for a task that shares `cpus` with others, `tasks` in all.
    std::optional<Edit> thread_share(uint32_t cpus, uint32_t tasks) const;

private:
    bool has_preload() const;

    Tunable app_;
    Environment environment_;
    std::optional<std::string> parameter_files_;
};

} // namespace jobshell
