#include "shell/inspect/snapshots.hpp"

#include "shell/inspect/processes.hpp"
#include "shell/inspect/registers.hpp"
#include "support/process/proc.hpp"

#include <sys/ptrace.h>
#include <sys/uio.h>

#include <algorithm>
#include <cstring>
#include <future>
#include <mutex>
#include <sys/syscall.h>
#include <thread>

namespace jobshell::inspect {
namespace {

// The unwinder reads the rest of a stack from the running task.
constexpr size_t main_stack_bytes = 2 << 20;
constexpr size_t further_stack_bytes = 32 << 10;
constexpr size_t most_threads = 4096;      // of one rank
constexpr uint64_t red_zone = 512;         // a function may use this much below the stack pointer
constexpr Duration longest_disk_wait{300}; // most uninterruptible sleeps are shorter

struct PendingCopy {
    ThreadSnapshot* thread = nullptr;
    size_t stack_bytes = 0;
};

// A short read ends the copy at the top of the stack. Old kernels end it only between pieces.
void copy_stack(ThreadSnapshot& thread, size_t most_bytes) {
    const uint64_t page = sysconf(_SC_PAGESIZE);
    const auto buffer = std::make_unique_for_overwrite<char[]>(most_bytes);
    for (const uint64_t start : {thread.stack_pointer - red_zone, thread.stack_pointer}) {
        std::vector<iovec> pieces;
        for (uint64_t done = 0; done < most_bytes; done += pieces.back().iov_len)
            pieces.push_back({reinterpret_cast<void*>(start + done),
                              std::min(page - (start + done) % page, most_bytes - done)});
        const iovec copy{buffer.get(), most_bytes};
        const ssize_t size = process_vm_readv(thread.id, &copy, 1, pieces.data(), pieces.size(), 0);
        if (size > 0) {
            thread.stack.assign(buffer.get(), size);
            thread.stack_address = start;
            return;
        }
    }
}

std::string why_untraceable(pid_t thread, int error) {
    if (error == ESRCH || leading_thread(thread) == 0)
        return "exited";
    if (status_number(thread, "TracerPid:") != 0)
        return "cannot be traced: a debugger is attached already";
    return std::string("cannot be traced: ") + std::strerror(error) +
           " (the program is setuid or not dumpable, or kernel.yama.ptrace_scope or a seccomp "
           "filter forbids it)";
}

// The thread may have stopped for a signal rather than for us. Then it must still get that signal.
void detach(ThreadSnapshot& snapshot) {
    const pid_t thread = snapshot.id;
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

// /proc tells a sleeping thread's system call, its six arguments, and two registers.
std::vector<std::string> sleeping_call(pid_t thread) {
    return split(proc::file(thread, "syscall"), ' ');
}

bool copy_sleeper(const PendingCopy& copy, const std::vector<std::string>& call) {
    if (call.size() < 3)
        return false;
    set_registers(*copy.thread, std::strtoull(call[call.size() - 2].c_str(), nullptr, 16),
                  std::strtoull(call.back().c_str(), nullptr, 16));
    copy_stack(*copy.thread, copy.stack_bytes);
    return true;
}

// A stop makes some system calls fail with EINTR, and cuts others short, such as write. A thread is
// stopped, which gives all its registers, only in a call that is known to resume unharmed.
bool is_harmed_by_stop(const std::vector<std::string>& call) {
    constexpr long resuming[] = {
        SYS_futex, SYS_ppoll,  SYS_pselect6,      SYS_nanosleep,       SYS_clock_nanosleep,
        SYS_wait4, SYS_waitid, SYS_rt_sigsuspend, SYS_restart_syscall, SYS_flock,
#ifdef SYS_poll
        SYS_poll,  SYS_select, SYS_pause
#endif
    };
    return call.size() > 3 &&
           std::ranges::count(resuming, std::strtol(call[0].c_str(), nullptr, 10)) == 0;
}

void describe_unstoppable(const PendingCopy& copy) {
    ThreadSnapshot& thread = *copy.thread;
    thread.state = state_of(thread.id);
    const std::string function = kernel_function_of(thread.id);
    if (thread.state != 'D') {
        thread.note = leading_thread(thread.id) == 0 ? "exited" : "did not stop in time";
        return;
    }
    thread.note =
        "in an uninterruptible sleep" + (function.empty() ? "" : ", in the kernel's " + function);
    copy_sleeper(copy, sleeping_call(thread.id));
}

// Interrupts all threads at once, since on a crowded node each needs a CPU before it can stop.
// Polls, since the shell's own wait() may consume the stop notification. Returns the threads that
// never stopped.
std::vector<PendingCopy> stop_and_copy(const std::vector<PendingCopy>& copies,
                                       Clock::time_point deadline) {
    std::vector<PendingCopy> awaited;
    const auto copy_if_stopped = [](const PendingCopy& copy) {
        if (!read_registers(*copy.thread))
            return false;
        copy_stack(*copy.thread, copy.stack_bytes);
        detach(*copy.thread);
        return true;
    };
    for (const PendingCopy& copy : copies) {
        ThreadSnapshot& thread = *copy.thread;
        thread.state = state_of(thread.id);
        const std::vector<std::string> call = sleeping_call(thread.id);
        if (thread.state != 'D' && thread.state != 'T' && thread.state != 't' &&
            is_harmed_by_stop(call))
            copy_sleeper(copy, call);
        else if (ptrace(PTRACE_SEIZE, thread.id, nullptr, nullptr) == 0 &&
                 ptrace(PTRACE_INTERRUPT, thread.id, nullptr, nullptr) == 0)
            awaited.push_back(copy);
        else
            thread.note = why_untraceable(thread.id, errno);
        std::erase_if(awaited, copy_if_stopped);
    }
    const auto may_yet_stop = [](const PendingCopy& copy) {
        return std::strchr("DZX", state_of(copy.thread->id)) == nullptr;
    };
    for (const Clock::time_point start = Clock::now();
         !awaited.empty() && Clock::now() < deadline;) {
        const auto waited = Clock::now() - start;
        if (waited > longest_disk_wait && std::ranges::none_of(awaited, may_yet_stop))
            break;
        std::this_thread::sleep_for(std::min<Clock::duration>(waited / 8, Duration(2)));
        std::erase_if(awaited, copy_if_stopped);
    }
    return awaited;
}

// A thread that never stops is released only when its tracer ends, so trace from a short-lived
// thread.
void copy_all(const std::vector<PendingCopy>& copies, Clock::time_point deadline) {
    static std::mutex one_tracer; // a thread can have only one tracer
    const std::lock_guard turn(one_tracer);
    for (const PendingCopy& copy :
         std::async(std::launch::async, stop_and_copy, copies, deadline).get())
        describe_unstoppable(copy);
}

ThreadSnapshot named_thread(pid_t id) {
    const pid_t inner_id = status_number(id, "NSpid:"); // from Linux 4.1 on
    return {id, inner_id != 0 ? inner_id : id, proc::name_of(id)};
}

ProcessSnapshot list_threads(Rank rank, pid_t pid, bool is_main, size_t& threads_left) {
    ProcessSnapshot process{rank, leading_thread(pid), is_main};
    process.threads.push_back(named_thread(process.pid));
    for (const pid_t id : proc::threads_of(pid))
        if (id != process.pid && id != pid && threads_left > 0) {
            process.threads.push_back(named_thread(id));
            --threads_left;
        }
    return process;
}

} // namespace

std::vector<ProcessSnapshot> take_snapshots(std::span<const Task> tasks, Threads which,
                                            Clock::time_point deadline) {
    std::vector<ProcessSnapshot> processes;
    for (const Task& task : tasks) {
        const pid_t pid = find_main_process(task.pid).pid;
        size_t threads_left = which == Threads::all ? most_threads : 0;
        ProcessSnapshot main_process = list_threads(task.rank, pid, true, threads_left);
        for (const pid_t further : further_processes(task.pid, pid))
            if (threads_left > 0)
                processes.push_back(list_threads(task.rank, further, false, --threads_left));
        processes.push_back(std::move(main_process));
    }
    std::vector<PendingCopy> copies;
    for (ProcessSnapshot& process : processes)
        for (ThreadSnapshot& thread : process.threads)
            copies.push_back({&thread, process.is_main && thread.id == process.pid
                                           ? main_stack_bytes
                                           : further_stack_bytes});
    copy_all(copies, deadline);
    return processes;
}

bool copy_if_asleep(ThreadSnapshot& thread) {
    return copy_sleeper({&thread, further_stack_bytes}, sleeping_call(thread.id));
}

void copy_by_stopping(std::span<ProcessSnapshot> processes, Clock::time_point deadline) {
    std::vector<PendingCopy> copies;
    for (ProcessSnapshot& process : processes)
        copies.push_back({&process.threads.at(0), further_stack_bytes});
    copy_all(copies, deadline);
}

} // namespace jobshell::inspect
