#pragma once

#include "shell/inspect/unwinder_link.hpp"
#include "shell/inspect/usage.hpp"
#include "support/process/worker.hpp"

namespace jobshell::inspect {

// Samples one job's tasks on one node for as long as it lives, on a thread of its own. It spaces
// the samples so that they take a small, fixed share of one CPU.
class UsageMonitor {
public:
    enum class Scope : uint8_t {
        rank_memory, // --report
        everything,  // --summary: also the node's memory, and who is in MPI
    };
    using ListTasks = std::function<std::vector<Task>()>;

    UsageMonitor(EventLoop& loop, Scope scope, ListTasks running_tasks, Children& children);
    ~UsageMonitor();

    SampledUsage usage_of(Rank rank) const;

private:
    class Sampler;
    void sample();

    Scope scope_;
    ListTasks running_tasks_;
    UnwinderProcess unwinder_;
    std::shared_ptr<Sampler> sampler_; // only the worker uses it
    std::map<Rank, SampledUsage> usages_;
    std::optional<Worker> worker_;
    Timer next_sample_;
};

} // namespace jobshell::inspect
