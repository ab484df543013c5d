#include "shell/inspect/snapshots.hpp"

#include "shell/inspect/registers.hpp"
#include "shell/inspect/sampling.hpp"
#include "shell/process/proc.hpp"

#include <sys/ptrace.h>
#include <sys/uio.h>

#include <algorithm>
#include <cstring>
#include <future>
#include <mutex>
#include <thread>

namespace jobshell::inspect {
namespace {

constexpr size_t most_stack_bytes = 2 << 20; // the unwinder reads the rest from the running task
constexpr uint64_t red_zone = 512;           // a function may use this much below the stack pointer
constexpr Duration longest_disk_wait{300};   // most uninterruptible sleeps are shorter

// A short read ends the copy at the top of the stack. Old kernels end it only between pieces.
void copy_stack(Snapshot& snapshot, std::string& buffer) {
    const uint64_t page = sysconf(_SC_PAGESIZE);
    for (const uint64_t start : {snapshot.stack_pointer - red_zone, snapshot.stack_pointer}) {
        std::vector<iovec> pages;
        for (uint64_t at = start, end = 0; (end = (at / page + 1) * page) <= start + buffer.size();
             at = end)
            pages.push_back({reinterpret_cast<void*>(at), end - at});
        const iovec copy{buffer.data(), buffer.size()};
        const ssize_t size =
            process_vm_readv(snapshot.pid, &copy, 1, pages.data(), pages.size(), 0);
        if (size > 0) {
            snapshot.memory.assign(buffer, 0, size);
            snapshot.memory_address = start;
            return;
        }
    }
}

std::string refusal(pid_t thread, int error) {
    if (error == ESRCH || leading_thread(thread) == 0)
        return "exited";
    if (tracer_of(thread) != 0)
        return "cannot be traced: a debugger is attached already";
    return std::string("cannot be traced: ") + std::strerror(error) +
           " (the program is setuid or not dumpable, or kernel.yama.ptrace_scope or a seccomp "
           "filter forbids it)";
}

// The thread may have stopped for a signal rather than for us. Then it must still get that signal.
void let_go(pid_t thread, Snapshot& snapshot) {
    constexpr int event_stop = 128; // PTRACE_EVENT_STOP
    siginfo_t cause{};
    ptrace(PTRACE_GETSIGINFO, thread, nullptr, &cause);
    const bool is_for_signal = cause.si_code >> 8 != event_stop;
    if (!is_for_signal && cause.si_signo == SIGTRAP)
        restart_interrupted_call(thread);
    else if (!is_for_signal)
        snapshot.note = "stopped by a signal";
    ptrace(PTRACE_DETACH, thread, nullptr, static_cast<long>(is_for_signal ? cause.si_signo : 0));
}

// /proc tells two registers of a thread that sleeps, which is often enough to unwind it.
void describe_unstoppable(Snapshot& snapshot, std::string& buffer) {
    const char state = state_of(snapshot.pid);
    const std::string function = kernel_function_of(snapshot.pid);
    if (state != 'D') {
        snapshot.note = leading_thread(snapshot.pid) == 0 ? "exited" : "did not stop in time";
        return;
    }
    snapshot.note =
        "in an uninterruptible sleep" + (function.empty() ? "" : ", in the kernel's " + function);
    const std::vector<std::string> words = split(proc::file(snapshot.pid, "syscall"), ' ');
    if (words.size() < 3)
        return;
    set_registers(snapshot, std::strtoull(words[words.size() - 2].c_str(), nullptr, 16),
                  std::strtoull(words.back().c_str(), nullptr, 16));
    copy_stack(snapshot, buffer);
}

// All are interrupted at once, since on a crowded node each must wait its turn for a CPU to stop.
// This polls: the shell's own wait() may take the news of a stop. Returns those that never stopped.
std::vector<Snapshot*> hold_each(std::vector<Snapshot>& snapshots, std::string& buffer,
                                 Clock::time_point deadline) {
    std::vector<Snapshot*> awaited;
    const auto is_done = [&](Snapshot* snapshot) {
        if (!read_registers(snapshot->pid, *snapshot))
            return false;
        copy_stack(*snapshot, buffer);
        let_go(snapshot->pid, *snapshot);
        return true;
    };
    for (Snapshot& snapshot : snapshots) {
        if (ptrace(PTRACE_SEIZE, snapshot.pid, nullptr, nullptr) == 0 &&
            ptrace(PTRACE_INTERRUPT, snapshot.pid, nullptr, nullptr) == 0)
            awaited.push_back(&snapshot);
        else
            snapshot.note = refusal(snapshot.pid, errno);
        std::erase_if(awaited, is_done);
    }
    const auto may_yet_stop = [](const Snapshot* snapshot) {
        return std::strchr("DZX", state_of(snapshot->pid)) == nullptr;
    };
    for (const Clock::time_point start = Clock::now();
         !awaited.empty() && Clock::now() < deadline;) {
        const auto waited = Clock::now() - start;
        if (waited > longest_disk_wait &&
            std::none_of(awaited.begin(), awaited.end(), may_yet_stop))
            break;
        std::this_thread::sleep_for(std::min<Clock::duration>(waited / 8, Duration(2)));
        std::erase_if(awaited, is_done);
    }
    return awaited;
}

} // namespace

std::vector<Snapshot> take_snapshots(std::span<const Task> tasks, Clock::time_point deadline) {
    std::vector<Snapshot> snapshots;
    for (const Task& task : tasks)
        snapshots.push_back({task.rank, leading_thread(find_worker(task.pid).pid)});

    static std::mutex one_tracer; // is all that a thread can have
    const std::lock_guard turn(one_tracer);
    std::string buffer(most_stack_bytes, '\0');
    // Only a tracer's end lets go of a thread that has not stopped, so it is a thread of its own.
    const std::vector<Snapshot*> unstopped = std::async(std::launch::async, [&] {
                                                 return hold_each(snapshots, buffer, deadline);
                                             }).get();
    for (Snapshot* snapshot : unstopped)
        describe_unstoppable(*snapshot, buffer);
    return snapshots;
}

} // namespace jobshell::inspect
