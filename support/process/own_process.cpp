#include "support/process/own_process.hpp"

#include "support/error.hpp"
#include "support/event_loop.hpp"
#include "support/libc.hpp"
#include "support/process/time_slice.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>

#include <array>
#include <chrono>
#include <cstring>

namespace jobshell {
namespace {

constexpr std::chrono::seconds shortest_time_to_plan{3};

bool had_interrupt = false;
bool had_ctrl_c = false;
std::array<std::pair<pid_t, std::chrono::steady_clock::time_point>, NSIG> last_signals;

rlim_t raise_file_limit() {
    const rlimit highest{callers_file_limit().rlim_max, callers_file_limit().rlim_max};
    setrlimit(RLIMIT_NOFILE, &highest);
    return highest.rlim_cur;
}

} // namespace

bool is_ignored(int signal) {
    struct sigaction action {};
    return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

// The shell blocks signals and ignores none, so a task need only clear its mask.
void take_over_signals() {
    std::vector<int> blocked = forwarded_signals();
    blocked.insert(blocked.end(), {SIGCHLD, SIGTSTP, SIGCONT, SIGPIPE, SIGXFSZ, SIGTTIN, SIGTTOU});
    const sigset_t mask = signal_set(blocked);
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
    for (int number = 1; number < NSIG; ++number)
        if (number != SIGHUP && is_ignored(number))
            std::ignore = std::signal(number, SIG_DFL);
}

// Read-only, so that output to a closed stream still fails.
void fill_closed_streams() {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd)
        if (fcntl(fd, F_GETFD) < 0)
            checked(open("/dev/null", O_RDONLY), "cannot open /dev/null");
}

void prepare_own_process() {
    take_over_signals();
    own_umask();
    const rlim_t most_files = raise_file_limit();
    // Grow the descriptor table now. Once there are threads, each doubling of it sleeps for some 10
    // ms.
    const Fd grows_table(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC,
                               static_cast<int>(std::min<rlim_t>(most_files, 4096) - 1)));
    shorten_time_slice();
    mallopt(M_ARENA_MAX, 1);          // an arena for each thread would reserve 64 MB
    prctl(PR_SET_CHILD_SUBREAPER, 1); // adopt tasks' orphans, so that we can end them
}

void set_helper_limits() {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    raise_file_limit();
}

const std::vector<int>& forwarded_signals() {
    static const std::vector<int> signals = [] {
        std::vector<int> all{SIGTERM, SIGINT, SIGQUIT,   SIGUSR1, SIGUSR2, SIGALRM,
                             SIGXCPU, SIGURG, SIGVTALRM, SIGPWR,  SIGABRT};
        for (int realtime = SIGRTMIN; realtime <= SIGRTMAX; ++realtime)
            all.push_back(realtime);
        if (!is_ignored(SIGHUP))
            all.push_back(SIGHUP);
        return all;
    }();
    return signals;
}

bool ends_a_job(int signal) {
    return signal == SIGTERM || signal == SIGINT || signal == SIGQUIT || signal == SIGHUP;
}

std::string signal_name(int signal) {
    const char* name = libc::signal_abbreviation(signal);
    return name != nullptr ? std::string("SIG") + name : "signal " + std::to_string(signal);
}

void stop_if_asked() {
    const sigset_t stop = signal_set({SIGTSTP});
    pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
    pthread_sigmask(SIG_BLOCK, &stop, nullptr);
}

void note_signal(int signal, pid_t sender) {
    had_interrupt |= signal == SIGINT;
    had_ctrl_c |= signal == SIGINT && sender == 0;
    last_signals.at(signal) = {sender, std::chrono::steady_clock::now()};
}

pid_t recent_sender_of(int signal) {
    const auto& [sender, time] = last_signals.at(signal);
    return std::chrono::steady_clock::now() - time < std::chrono::seconds(1) ? sender : 0;
}

void exit_process(int status) {
    // A pool may have ended its client's job before the client has read its own Ctrl-C.
    const sigset_t interrupt = signal_set({SIGINT});
    const timespec at_once{};
    if (siginfo_t info{}; sigtimedwait(&interrupt, &info, &at_once) == SIGINT)
        note_signal(SIGINT, info.si_pid);
    if (had_ctrl_c || (had_interrupt && status == exit_status::signal_base + SIGINT)) {
        pthread_sigmask(SIG_UNBLOCK, &interrupt, nullptr);
        std::ignore = raise(SIGINT);
    }
    _exit(status);
}

// A very short limit is meant for the tasks, and their timeout message is more useful than this
// one.
PlanningDeadline::PlanningDeadline(std::optional<Duration> time_limit) : is_set_(time_limit) {
    if (!time_limit)
        return;
    std::ignore = std::signal(SIGALRM, [](int /*signal*/) {
        constexpr std::string_view message =
            "jobshell: the job reached its time limit before it started, "
            "waiting for a file or a command of the scheduler\n";
        std::ignore = write(STDERR_FILENO, message.data(), message.size());
        _exit(exit_status::time_limit);
    });
    alarm(std::max(std::chrono::ceil<std::chrono::seconds>(*time_limit), shortest_time_to_plan)
              .count());
}

PlanningDeadline::~PlanningDeadline() {
    if (!is_set_)
        return;
    alarm(0);
    std::ignore = std::signal(SIGALRM, SIG_DFL);
}

// Reading the umask changes it for a moment, so read it once, before there are threads.
mode_t own_umask() {
    static const mode_t callers = [] {
        const mode_t mask = umask(0);
        umask(mask);
        return mask;
    }();
    return callers;
}

const rlimit& callers_file_limit() {
    static const rlimit limit = [] {
        rlimit current{};
        getrlimit(RLIMIT_NOFILE, &current);
        return current;
    }();
    return limit;
}

} // namespace jobshell
