#include "shell/inspect/usage_monitor.hpp"

#include "shell/inspect/memory.hpp"
#include "shell/inspect/mpi_sampler.hpp"
#include "support/process/proc.hpp"

#include <ctime>
#include <random>

namespace jobshell::inspect {
namespace {

constexpr Duration first_delay{20}; // a shorter job never starts the thread
constexpr Duration least_memory_period{100};
constexpr Duration stack_period_per_rank{10};
constexpr Duration least_stack_period{20};
constexpr Duration longest_stack_period{1000};
constexpr int enough_samples = 400; // the period grows to this fraction of the time so far
// Reading the counters, and walking page tables, may each take 1 part in this many of a CPU.
constexpr int memory_cost_ratio = 500;
constexpr Duration advance_for_walks{40}; // an initial budget, so that short jobs are measured too

std::chrono::nanoseconds thread_cpu_time() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

} // namespace

class UsageMonitor::Sampler {
public:
    explicit Sampler(Scope scope) : scope_(scope) {}

    // Returns the time until the next call is due.
    Duration sample(std::span<const Task> tasks) {
        if (Clock::now() >= next_memory_)
            sample_memory(tasks);
        if (!mpi)
            return std::chrono::ceil<Duration>(next_memory_ - Clock::now());
        const auto age = std::chrono::duration_cast<Duration>(Clock::now() - start_);
        const Duration period =
            std::max({least_stack_period, stack_period_per_rank * std::ssize(tasks),
                      std::min(age / enough_samples, longest_stack_period)});
        // A longer gap means that the job was suspended, and one sample must not stand for that.
        mpi->sample(tasks, 4 * period, usages);
        // Add jitter, since a fixed period could fall into step with the program's own loop.
        return period / 2 + Duration(random_() % period.count());
    }

    std::optional<MpiSampler> mpi;
    std::map<Rank, SampledUsage> usages;

private:
    void sample_memory(std::span<const Task> tasks) {
        const bool may_walk =
            walk_time_ < advance_for_walks + (Clock::now() - start_) / memory_cost_ratio;
        const auto before = thread_cpu_time();
        std::vector<std::vector<pid_t>> families;
        for (const Task& task : tasks)
            families.push_back(proc::family_of(task.pid));
        const auto listed = thread_cpu_time();

        uint64_t node_bytes = 0;
        for (size_t index = 0; index < tasks.size(); ++index) {
            // The kernel itself keeps the peak of a lone process.
            if (families[index].size() == 1 && scope_ == Scope::rank_memory)
                continue;
            const Rank rank = tasks[index].rank;
            const uint64_t bytes = meters_[rank].read(families[index], may_walk).value_or(0);
            usages[rank].peak_bytes = std::max(usages[rank].peak_bytes, bytes);
            node_bytes += bytes;
        }
        node_peak_bytes_ = std::max(node_peak_bytes_, node_bytes);
        for (const Task& task : tasks)
            usages[task.rank].node_peak_bytes = node_peak_bytes_;
        if (may_walk)
            walk_time_ += thread_cpu_time() - listed;
        next_memory_ =
            Clock::now() +
            std::max<Clock::duration>(least_memory_period, (listed - before) * memory_cost_ratio);
    }

    Scope scope_;
    Clock::time_point start_ = Clock::now();
    Clock::time_point next_memory_;
    Clock::duration walk_time_{};
    std::map<Rank, MemoryMeter> meters_;
    uint64_t node_peak_bytes_ = 0;
    std::minstd_rand random_;
};

UsageMonitor::UsageMonitor(EventLoop& loop, Scope scope, ListTasks running_tasks,
                           Children& children)
    : scope_(scope), running_tasks_(std::move(running_tasks)), unwinder_(children),
      next_sample_(loop, [this, &loop] {
          if (!worker_)
              worker_.emplace(loop);
          sample();
      }) {
    next_sample_.start(scope == Scope::everything ? first_delay : least_memory_period);
}

// The thread may be stuck reading a task's memory. It owns all that it uses, so it can be left
// behind.
UsageMonitor::~UsageMonitor() {
    if (worker_)
        worker_->abandon();
}

SampledUsage UsageMonitor::usage_of(Rank rank) const {
    const auto found = usages_.find(rank);
    return found != usages_.end() ? found->second : SampledUsage();
}

// A failure here, such as a lack of threads, ends the sampling and not the job.
void UsageMonitor::sample() try {
    if (!sampler_) {
        sampler_ = std::make_shared<Sampler>(scope_);
        if (scope_ == Scope::everything)
            sampler_->mpi.emplace(unwinder_.start({UnwindRequest::Wants::is_in_mpi}));
    }
    worker_->run([this, sampler = sampler_, tasks = running_tasks_()]() -> Callback {
        try {
            const Duration delay = sampler->sample(tasks);
            return [this, delay, usages = sampler->usages]() mutable {
                usages_ = std::move(usages);
                next_sample_.start(std::max(delay, Duration(1)));
            };
        } catch (const std::exception&) {
            return [] {};
        }
    });
} catch (const std::exception&) {
    return;
}

} // namespace jobshell::inspect
