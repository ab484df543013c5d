#include "shell/inspect/mpi_sampler.hpp"

#include "shell/inspect/processes.hpp"
#include "shell/inspect/snapshots.hpp"
#include "support/frame.hpp"

namespace jobshell::inspect {

MpiSampler::MpiSampler(UnwinderLink unwinder) : unwinder_(std::move(unwinder)) {
    unwinder_.unwinders_output.close(); // otherwise we would see no EOF when the unwinder exits
}

// Searching is slow, and a task may never load an MPI, so the searches get rarer.
void MpiSampler::find_thread(const Task& task, Target& target, Duration now) {
    if (target.thread != 0 && kill(target.thread, 0) != 0)
        target.thread = 0;
    if (target.thread != 0 || now < target.next_search)
        return;
    target.next_search = now + std::min(now / 8, Duration(5000));
    if (const MainProcess process = find_main_process(task.pid); process.has_mpi) {
        target.thread = leading_thread(process.pid);
        if (target.thread != 0)
            target.perf.emplace(target.thread);
    }
}

void MpiSampler::count(const ProcessSnapshot& process, Duration time, SampledUsage& usage) {
    if (process.threads[0].registers.empty())
        return;
    send_snapshot(unwinder_.snapshots, process);
    if (const std::optional<std::string> answer = receive_frame(unwinder_.answers.get())) {
        ++usage.stack_samples;
        usage.sampled_milliseconds += time.count();
        usage.mpi_milliseconds += wire::decode<Answer>(*answer).is_in_mpi ? time.count() : 0;
    }
}

void MpiSampler::sample(std::span<const Task> tasks, Duration longest_time,
                        std::map<Rank, SampledUsage>& usages) {
    const auto now = std::chrono::duration_cast<Duration>(Clock::now() - start_);
    const Duration time = std::min(now - std::exchange(last_sample_, now), longest_time);
    // Copy all stacks before unwinding any, since the unwinder may take a rank's CPU.
    std::vector<std::pair<ProcessSnapshot, Duration>> copied;
    std::vector<ProcessSnapshot> to_stop;
    for (const Task& task : tasks) {
        Target& target = targets_[task.rank];
        find_thread(task, target, now);
        if (target.thread == 0) {
            usages[task.rank].sampled_milliseconds += time.count();
            continue;
        }
        const ProcessSnapshot blank{task.rank, target.thread, true, {{target.thread}}};
        if (ProcessSnapshot earlier = blank; target.perf->collect(earlier.threads[0]))
            copied.emplace_back(std::move(earlier), std::exchange(target.time_requested, {}));
        if (ProcessSnapshot sleeper = blank; copy_if_asleep(sleeper.threads[0])) {
            copied.emplace_back(std::move(sleeper), time);
        } else if (target.perf->is_available()) {
            target.perf->request();
            target.time_requested += time;
        } else {
            to_stop.push_back(blank);
        }
    }
    if (!to_stop.empty())
        copy_by_stopping(to_stop, Clock::now() + Duration(500));
    for (ProcessSnapshot& process : to_stop)
        copied.emplace_back(std::move(process), time);
    for (const auto& [process, stands_for] : copied)
        count(process, stands_for, usages[process.rank]);
}

} // namespace jobshell::inspect
