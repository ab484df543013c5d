#include "support/process/spawn.hpp"

#include "support/error.hpp"
#include "support/libc.hpp"
#include "support/process/own_process.hpp"
#include "support/process/time_slice.hpp"
#include "support/text.hpp"

#include <fcntl.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <algorithm>
#include <thread>

namespace jobshell {
namespace {

enum class Step : uint8_t { none, directory, binding, memory, tracing, execution };

// The child runs in the shell's memory until it executes, so it may not allocate.
struct Child {
    const Launch& launch;
    std::vector<char*> argv;
    std::vector<char*> environment;
    std::vector<cpu_set_t> cpus;
    std::vector<cpu_set_t> memory_nodes; // a mask of the same form
    std::atomic<pid_t>* announced;
    pid_t parent = getpid();
    volatile Step failed_step = Step::none;
    volatile int error = 0;
};

std::vector<cpu_set_t> cpu_mask(std::span<const unsigned> cpus) {
    std::vector<cpu_set_t> mask;
    for (const unsigned cpu : cpus) {
        mask.resize(std::max<size_t>(mask.size(), cpu / CPU_SETSIZE + 1));
        CPU_SET(cpu % CPU_SETSIZE, &mask[cpu / CPU_SETSIZE]);
    }
    return mask;
}

void place_descriptors(const Launch& launch) {
    int number = 0;
    for (const int fd : launch.descriptors) {
        if (fd == number)
            fcntl(fd, F_SETFD, 0);
        else
            dup2(fd, number);
        ++number;
    }
    if (!launch.keeps_callers_descriptors)
        libc::close_from(number);
}

void set_limit(const Limit& wanted, bool may_lower) {
    const auto resource = static_cast<decltype(RLIMIT_AS)>(wanted.resource);
    rlimit limit{};
    getrlimit(resource, &limit);
    if (!may_lower && wanted.soft < limit.rlim_cur)
        return;
    limit.rlim_cur = std::min<rlim_t>(wanted.soft, limit.rlim_max);
    setrlimit(resource, &limit);
}

// Returns only if a step fails.
[[gnu::noinline]] Step become(const Child& child) {
    const Launch& launch = child.launch;
    if (launch.group == Launch::Group::own)
        setpgid(0, 0);
    if (launch.group == Launch::Group::own_session && setsid() > 0)
        ioctl(launch.descriptors[0], TIOCSCTTY, 0);
    if (child.announced != nullptr)
        *child.announced = getpid();
    if (launch.dies_with_shell && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
        getppid() != child.parent)
        return Step::execution;
    place_descriptors(launch); // first, so that a slow chdir holds no other task's pipes
    if (!launch.directory.empty() && chdir(launch.directory.c_str()) != 0)
        return Step::directory;
    if (!child.cpus.empty() &&
        sched_setaffinity(0, child.cpus.size() * sizeof(cpu_set_t), child.cpus.data()) != 0)
        return Step::binding;
    if (!child.memory_nodes.empty() &&
        syscall(SYS_set_mempolicy, launch.interleaves_memory ? MPOL_INTERLEAVE : MPOL_BIND,
                child.memory_nodes.data(), child.memory_nodes.size() * CPU_SETSIZE) != 0)
        return Step::memory;
    if (launch.starts_stopped && ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0)
        return Step::tracing;
    setrlimit(RLIMIT_NOFILE, &callers_file_limit());
    for (const Limit& limit : launch.caller_limits) // RDMA needs all the locked memory it can get
        set_limit(limit, limit.resource != RLIMIT_MEMLOCK);
    for (const Limit& limit : launch.limits)
        set_limit(limit, !limit.is_minimum);
    restore_time_slice();
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    execvpe(launch.program.c_str(), child.argv.data(), child.environment.data());
    return Step::execution;
}

// Unlike posix_spawn, vfork can set limits, CPUs and the parent-death signal, and unlike fork it
// costs the same however large the shell is.
[[gnu::noinline]] pid_t start(Child& child) {
    const pid_t pid = vfork(); // NOLINT(bugprone-unsafe-functions)
    if (pid == 0) {
        child.failed_step = become(child);
        child.error = errno;
        _exit(exit_status::own_error);
    }
    return pid;
}

Error failure_of(const Child& child) {
    const std::string program = printable(child.launch.program, 4096);
    if (child.failed_step == Step::directory)
        return system_error("cannot use the working directory " +
                                printable(child.launch.directory, 4096),
                            child.error);
    if (child.failed_step == Step::binding)
        return system_error("cannot bind " + program + " to its CPUs", child.error);
    if (child.failed_step == Step::memory)
        return system_error("cannot set the memory policy of " + program, child.error);
    if (child.failed_step == Step::tracing)
        return system_error("cannot hold " + program + " for the debugger", child.error);
    if (child.error == ENOENT) // the file itself was found a moment ago
        return Error("cannot run " + program + ": the interpreter that it names does not exist",
                     exit_status::not_found);
    const bool is_a_limit = child.error == EAGAIN || child.error == ENOMEM || child.error == EMFILE;
    return system_error("cannot run " + program, child.error,
                        is_a_limit ? exit_status::own_error : exit_status::not_executable);
}

// A traced child stops after its exec. The loop may have consumed the stop notification, so retry
// until the detach works or the child is gone.
void detach_stopped(pid_t pid) {
    while (ptrace(PTRACE_DETACH, pid, nullptr, SIGSTOP) != 0 && kill(pid, 0) == 0)
        std::this_thread::sleep_for(std::chrono::microseconds(100));
}

} // namespace

pid_t spawn(const Launch& launch, std::atomic<pid_t>* announced) {
    Child child{launch,
                c_strings(launch.argv),
                c_strings(launch.environment),
                cpu_mask(launch.cpus),
                cpu_mask(launch.memory_nodes),
                announced};
    const pid_t pid = checked(start(child), "cannot start a process");
    if (announced != nullptr && *announced < 0) // killed before its first instruction
        *announced = pid;
    if (child.failed_step == Step::none) {
        if (launch.starts_stopped)
            detach_stopped(pid);
        return pid;
    }
    if (announced == nullptr)
        waitpid(pid, nullptr, 0);
    throw failure_of(child);
}

} // namespace jobshell
