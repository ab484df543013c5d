#include "shell/inspect/processes.hpp"

#include "shell/inspect/memory.hpp"
#include "shell/inspect/messages.hpp"
#include "support/event_loop.hpp"
#include "support/process/proc.hpp"

#include <ctime>
#include <filesystem>
#include <thread>

namespace jobshell::inspect {
namespace {

using std::chrono::nanoseconds;

using proc::Stat;

nanoseconds time_of_ended_children(const Stat& stat) {
    return nanoseconds((stat.number(16) + stat.number(17)) *
                       (std::nano::den / sysconf(_SC_CLK_TCK)));
}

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

bool has_mpi_library(pid_t pid) {
    const std::string maps = proc::file(leading_thread(pid), "maps");
    for (size_t at = maps.find("/libmpi"); at != std::string::npos;
         at = maps.find("/libmpi", at + 1))
        if (is_mpi_library(std::string_view(maps).substr(at + 1, maps.find('\n', at) - at - 1)))
            return true;
    return false;
}

// Python never counts as a wrapper, even while it waits for a child: its stack may be the one of
// interest.
bool is_wrapper(pid_t pid) {
    const std::string program = base_name(link_target(pid, "exe"));
    return runs_wrapper_program(pid) || program.starts_with("perl") ||
           (!program.starts_with("python") && kernel_function_of(pid) == "do_wait");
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

struct CpuReading {
    nanoseconds time{};
    Clock::time_point when = Clock::now();
};

CpuReading family_cpu_time(pid_t task) {
    CpuReading reading;
    for (const pid_t member : proc::family_of(task))
        reading.time += cpu_time_of(member) + time_of_ended_children(Stat(member));
    return reading;
}

} // namespace

bool runs_wrapper_program(pid_t pid) {
    constexpr std::string_view names[] = {"sh",    "bash",    "dash",    "zsh",   "ksh",
                                          "csh",   "tcsh",    "busybox", "time",  "timeout",
                                          "bwrap", "starter", "gdb",     "strace"};
    return std::ranges::count(names, base_name(link_target(pid, "exe"))) > 0;
}

MainProcess find_main_process(pid_t task) {
    const std::vector<pid_t> family = proc::family_of(task);
    for (const pid_t member : family)
        if (has_mpi_library(member))
            return {member, true};

    // Among the children of a pipeline, or beside a monitor, the busiest is likeliest to do the
    // work.
    pid_t found = task;
    while (family.size() > 1 && is_wrapper(found)) {
        std::pair<nanoseconds, pid_t> busiest{};
        for (const pid_t member : family)
            if (Stat(member).parent() == found && leading_thread(member) != 0)
                busiest = std::max(busiest, {family_cpu_time(member).time, member});
        if (busiest.second == 0)
            break;
        found = busiest.second;
    }
    return {found, false};
}

std::vector<pid_t> further_processes(pid_t task, pid_t main_process) {
    const std::vector<pid_t> descendants = proc::family_of(main_process);
    const std::string program = link_target(main_process, "exe");
    std::vector<pid_t> further = proc::family_of(task);
    std::erase_if(further, [&](pid_t member) {
        return member == main_process || leading_thread(member) == 0 ||
               runs_wrapper_program(member) ||
               !(std::ranges::count(descendants, member) > 0 ||
                 link_target(member, "exe") == program || has_mpi_library(member));
    });
    return further;
}

pid_t leading_thread(pid_t pid) {
    if (!has_ended(state_of(pid)))
        return pid;
    for (const pid_t thread : proc::threads_of(pid))
        if (!has_ended(state_of(thread)))
            return thread;
    return 0;
}

char state_of(pid_t thread) {
    return Stat(thread).state();
}

std::string kernel_function_of(pid_t thread) {
    const std::string name = proc::file(thread, "wchan");
    return name == "0" ? "" : name.substr(0, name.find('.'));
}

pid_t status_number(pid_t thread, std::string_view label) {
    for (const std::string& line : split(proc::file(thread, "status"), '\n'))
        if (line.starts_with(label))
            return parse_unsigned(line.substr(line.rfind('\t') + 1)).value_or(0);
    return 0;
}

std::string link_target(pid_t pid, const std::string& link) {
    std::error_code gone;
    return std::filesystem::read_symlink("/proc/" + std::to_string(pid) + "/" + link, gone);
}

std::vector<RankStatus> measure_statuses(std::span<const Task> tasks) {
    std::vector<CpuReading> earlier;
    for (const Task& task : tasks)
        earlier.push_back(family_cpu_time(task.pid));
    std::this_thread::sleep_for(Duration(200));

    std::vector<RankStatus> statuses;
    for (const Task& task : tasks) {
        const CpuReading& before = earlier[statuses.size()];
        const CpuReading now = family_cpu_time(task.pid);
        const MainProcess process = find_main_process(task.pid);
        const pid_t thread = leading_thread(process.pid);
        RankStatus& status = statuses.emplace_back();
        status.rank = task.rank;
        status.pid = process.has_mpi ? process.pid : task.pid;
        status.task_pid = task.pid;
        status.state = state_name(state_of(thread));
        status.cpu_percent =
            100 * std::max(now.time - before.time, nanoseconds()) / (now.when - before.when);
        status.cpu_milliseconds = std::chrono::duration_cast<Duration>(now.time).count();
        status.memory_bytes = family_memory_bytes(proc::family_of(task.pid));
        status.waits_in = kernel_function_of(thread);
    }
    return statuses;
}

} // namespace jobshell::inspect
