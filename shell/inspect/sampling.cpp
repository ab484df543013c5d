#include "shell/inspect/sampling.hpp"

#include "shell/inspect/messages.hpp"
#include "shell/process/proc.hpp"
#include "support/event_loop.hpp"

#include <ctime>
#include <filesystem>
#include <thread>

namespace jobshell::inspect {
namespace {

using std::chrono::nanoseconds;

// /proc/PID/stat, from the state on.
class Stat {
public:
    explicit Stat(pid_t pid) {
        const std::string text = proc::file(pid, "stat");
        if (const size_t name_end = text.rfind(") "); name_end != std::string::npos)
            fields_ = split(text.substr(name_end + 2), ' ');
    }

    char state() const { return fields_.empty() ? 'X' : fields_[0][0]; }
    pid_t parent() const { return static_cast<pid_t>(number(4)); }
    uint64_t resident_bytes() const { return number(24) * sysconf(_SC_PAGESIZE); }
    nanoseconds time_of_ended_children() const {
        return nanoseconds((number(16) + number(17)) * (std::nano::den / sysconf(_SC_CLK_TCK)));
    }

private:
    // As proc(5) counts them.
    uint64_t number(size_t field) const {
        return field - 3 < fields_.size() ? parse_unsigned(fields_[field - 3]).value_or(0) : 0;
    }

    std::vector<std::string> fields_;
};

bool has_ended(char state) {
    return state == 'Z' || state == 'X';
}

// Finer than the ticks in /proc.
nanoseconds cpu_time_of(pid_t pid) {
    clockid_t clock = 0;
    timespec time{};
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return {};
    return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

std::vector<pid_t> family_of(pid_t task) {
    std::vector<pid_t> family;
    proc::for_each_in_family(task, [&](pid_t member) { family.push_back(member); });
    return family;
}

bool has_mpi_library(pid_t pid) {
    const std::string maps = proc::file(leading_thread(pid), "maps");
    for (size_t at = maps.find("/libmpi"); at != std::string::npos;
         at = maps.find("/libmpi", at + 1))
        if (is_mpi_library(std::string_view(maps).substr(at + 1)))
            return true;
    return false;
}

bool is_wrapper(pid_t pid) {
    std::error_code gone;
    const std::string program =
        std::filesystem::read_symlink("/proc/" + std::to_string(pid) + "/exe", gone).filename();
    for (const char* name : {"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "busybox", "time",
                             "timeout", "bwrap", "starter", "gdb", "strace"})
        if (program == name)
            return true;
    return program.starts_with("python") || program.starts_with("perl") ||
           kernel_function_of(pid) == "do_wait";
}

std::string state_name(char state) {
    switch (state) {
    case 'R':
        return "running";
    case 'D':
        return "uninterruptible";
    case 'T':
        return "stopped";
    case 't':
        return "traced";
    default:
        return has_ended(state) ? "exited" : "sleeping";
    }
}

struct Usage {
    nanoseconds cpu_time{};
    uint64_t memory_bytes = 0;
    Clock::time_point when = Clock::now();
};

Usage usage_of(pid_t task) {
    Usage usage;
    for (const pid_t member : family_of(task)) {
        const Stat stat(member);
        usage.cpu_time += cpu_time_of(member) + stat.time_of_ended_children();
        usage.memory_bytes += stat.resident_bytes();
    }
    return usage;
}

} // namespace

Worker find_worker(pid_t task) {
    const std::vector<pid_t> family = family_of(task);
    for (const pid_t member : family)
        if (has_mpi_library(member))
            return {member, true};

    // Of a pipeline, or of what runs beside a monitor, the busiest is the likeliest.
    pid_t worker = task;
    while (family.size() > 1 && is_wrapper(worker)) {
        std::pair<nanoseconds, pid_t> busiest{};
        for (const pid_t member : family)
            if (Stat(member).parent() == worker && leading_thread(member) != 0)
                busiest = std::max(busiest, {usage_of(member).cpu_time, member});
        if (busiest.second == 0)
            break;
        worker = busiest.second;
    }
    return {worker, false};
}

pid_t leading_thread(pid_t pid) {
    if (!has_ended(state_of(pid)))
        return pid;
    std::error_code gone;
    for (std::filesystem::directory_iterator entry("/proc/" + std::to_string(pid) + "/task", gone),
         end;
         entry != end; entry.increment(gone)) {
        const auto thread =
            static_cast<pid_t>(parse_unsigned(entry->path().filename().c_str()).value_or(0));
        if (!has_ended(state_of(thread)))
            return thread;
    }
    return 0;
}

char state_of(pid_t thread) {
    return Stat(thread).state();
}

std::string kernel_function_of(pid_t thread) {
    const std::string name = proc::file(thread, "wchan");
    return name == "0" ? "" : name.substr(0, name.find('.'));
}

pid_t tracer_of(pid_t thread) {
    constexpr std::string_view label = "TracerPid:\t";
    for (const std::string& line : split(proc::file(thread, "status"), '\n'))
        if (line.starts_with(label))
            return static_cast<pid_t>(parse_unsigned(line.substr(label.size())).value_or(0));
    return 0;
}

std::vector<RankStatus> sample(std::span<const Task> tasks) {
    std::vector<Usage> earlier;
    for (const Task& task : tasks)
        earlier.push_back(usage_of(task.pid));
    std::this_thread::sleep_for(Duration(200));

    std::vector<RankStatus> statuses;
    for (const Task& task : tasks) {
        const Usage& before = earlier[statuses.size()];
        const Usage now = usage_of(task.pid);
        const Worker worker = find_worker(task.pid);
        const pid_t thread = leading_thread(worker.pid);
        RankStatus& status = statuses.emplace_back();
        status.rank = task.rank;
        status.pid = worker.has_mpi ? worker.pid : task.pid;
        status.task_pid = task.pid;
        status.state = state_name(state_of(thread));
        status.cpu_percent = 100 * std::max(now.cpu_time - before.cpu_time, nanoseconds()) /
                             (now.when - before.when);
        status.cpu_milliseconds = std::chrono::duration_cast<Duration>(now.cpu_time).count();
        status.memory_bytes = now.memory_bytes;
        status.waits_in = kernel_function_of(thread);
    }
    return statuses;
}

} // namespace jobshell::inspect
