#pragma once

#include "shell/inspect/perf_sampler.hpp"
#include "shell/inspect/unwinder_link.hpp"
#include "shell/inspect/usage.hpp"
#include "support/event_loop.hpp"

namespace jobshell::inspect {

// Finds out whether each task's main thread is inside an MPI library. It blocks.
class MpiSampler {
public:
    explicit MpiSampler(UnwinderLink unwinder);

    // Each sample stands for the time since the call before, up to `longest_time`.
    void sample(std::span<const Task> tasks, Duration longest_time,
                std::map<Rank, SampledUsage>& usages);

private:
    struct Target {
        pid_t thread = 0;          // 0 until a process of the task has loaded an MPI library
        Duration next_search{};    // when to look for such a process again, since the start
        Duration time_requested{}; // the time that the pending sample stands for
        std::optional<PerfSampler> perf;
    };

    void find_thread(const Task& task, Target& target, Duration now);
    void count(const ProcessSnapshot& process, Duration time, SampledUsage& usage);

    UnwinderLink unwinder_;
    std::map<Rank, Target> targets_;
    Clock::time_point start_ = Clock::now();
    Duration last_sample_{};
};

} // namespace jobshell::inspect
