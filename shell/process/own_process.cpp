#include "shell/process/own_process.hpp"

#include "personalities/outer_launcher.hpp"
#include "shell/installation.hpp"
#include "shell/process/time_slice.hpp"
#include "support/error.hpp"
#include "support/event_loop.hpp"
#include "support/libc.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>

#include <cstring>
#include <filesystem>

namespace jobshell {
namespace {

bool is_ignored(int signal) {
    struct sigaction action {};
    return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

} // namespace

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

void shed_native_client(char** argv) {
    const char* preloaded = std::getenv("LD_PRELOAD");
    if (preloaded == nullptr)
        return;
    const std::string client = std::filesystem::path(installation::native_client()).filename();
    const auto rest = without_library(replaced(preloaded, " ", ":"), client);
    if (!rest)
        return;
    if (rest->empty())
        unsetenv("LD_PRELOAD");
    else
        setenv("LD_PRELOAD", rest->c_str(), 1);
    checked(execv(installation::executable().c_str(), argv), "cannot start jobshell again");
}

// Read-only, so that output to a closed stream still fails.
void fill_closed_streams() {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd)
        if (fcntl(fd, F_GETFD) < 0)
            checked(open("/dev/null", O_RDONLY), "cannot open /dev/null");
}

void prepare_own_process() {
    take_over_signals();
    const rlimit highest{callers_file_limit().rlim_max, callers_file_limit().rlim_max};
    setrlimit(RLIMIT_NOFILE, &highest);
    shorten_time_slice();
    mallopt(M_ARENA_MAX, 1);          // an arena for each thread would reserve 64 MB
    prctl(PR_SET_CHILD_SUBREAPER, 1); // what tasks leave running becomes ours to end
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

mode_t own_umask() {
    const mode_t mask = umask(0);
    umask(mask);
    return mask;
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
