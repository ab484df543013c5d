#include "bench/runner.hpp"

#include "support/error.hpp"
#include "support/event_loop.hpp"
#include "support/process/proc.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace jobshell::bench {
namespace {

using namespace std::chrono_literals;

constexpr size_t kept_bytes = 4 << 20;
// For a launcher to end its remote tasks and remove its files.
constexpr Duration time_to_clean_up = 2s;

double seconds_since(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
}

int milliseconds_until(Clock::time_point deadline) {
    const auto left = std::chrono::ceil<Duration>(deadline - Clock::now());
    return static_cast<int>(std::clamp<Duration>(left, 0ms, 1h).count());
}

// Gives the error number, or 0. A process group of its own keeps the terminal's signals from the
// child.
int spawn(pid_t& pid, const Command& command, const Fd& out, const Fd& err, const sigset_t& mask) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, out.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, err.get(), STDERR_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

    const int error = posix_spawnp(&pid, command.words.at(0).c_str(), &files, &attributes,
                                   c_strings(command.words).data(),
                                   c_strings(assignments(command.environment)).data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

// Reads once, and closes the pipe at its end. Gives the number of bytes.
size_t read_some(Fd& pipe, std::string& kept) {
    std::array<char, 1 << 16> buffer;
    const ssize_t got = read(pipe.get(), buffer.data(), buffer.size());
    if (got <= 0) {
        pipe.close();
        return 0;
    }
    if (kept.size() < kept_bytes)
        kept.append(buffer.data(), got);
    return got;
}

// Whether any child is left.
bool reap_children() {
    pid_t pid = 0;
    while ((pid = waitpid(-1, nullptr, WNOHANG)) > 0) {
    }
    return pid == 0;
}

} // namespace

std::string Outcome::complaint() const {
    std::string telling;
    for (const std::string& line : split(errors, '\n')) {
        const bool is_decoration = line.find_first_not_of("-=* ") == std::string::npos;
        if (!is_decoration && (telling.empty() || line.starts_with("jobshell-probe: ")))
            telling = line;
    }
    const std::string status = WIFSIGNALED(wait_status)
                                   ? std::string(strsignal(WTERMSIG(wait_status)))
                                   : fmt::format("status {}", WEXITSTATUS(wait_status));
    return telling.empty() ? status : status + ": " + printable(telling);
}

struct Runner::Launch {
    pid_t pid = 0;
    Pipe out = make_pipe();
    Pipe err = make_pipe();
    Clock::time_point start = Clock::now();
    Clock::time_point first_output;
    Outcome outcome;

    void read_output() {
        if (outcome.output_bytes == 0)
            first_output = Clock::now();
        if (const size_t got = read_some(out.read_end, outcome.output)) {
            outcome.output_bytes += got;
            outcome.output_seconds = seconds_since(first_output);
        }
    }
    void read_errors() { read_some(err.read_end, outcome.errors); }

    // Takes what the pipes hold, without waiting for whoever else has them open.
    void drain() {
        for (Fd* pipe : {&out.read_end, &err.read_end})
            if (*pipe)
                make_non_blocking(pipe->get());
        while (out.read_end)
            read_output();
        while (err.read_end)
            read_errors();
    }
};

Runner::Runner() {
    checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "prctl");
    const sigset_t handled = signal_set({SIGCHLD, SIGINT, SIGTERM, SIGHUP});
    sigprocmask(SIG_BLOCK, &handled, &callers_mask_);
    signals_ = Fd(checked(signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd"));
}

Runner::~Runner() {
    sigprocmask(SIG_SETMASK, &callers_mask_, nullptr);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
}

Outcome Runner::run(const Command& command, Duration limit) {
    Launch launch;
    Outcome& outcome = launch.outcome;
    if (const int error =
            spawn(launch.pid, command, launch.out.write_end, launch.err.write_end, callers_mask_)) {
        outcome.wait_status = W_EXITCODE(exit_status::not_found, 0);
        outcome.errors = system_error(command.words[0], error).what();
        return outcome;
    }
    launch.out.write_end.close();
    launch.err.write_end.close();

    outcome.timed_out = !wait_for_exit(launch, limit);
    if (outcome.timed_out)
        kill(launch.pid, SIGTERM);
    else
        launch.drain();
    end_descendants(time_to_clean_up);
    if (interruption_ != 0)
        throw Error("interrupted", exit_status::signal_base + interruption_);
    return std::move(outcome);
}

bool Runner::wait_for_exit(Launch& launch, Duration limit) {
    const auto deadline = launch.start + limit;
    while (interruption_ == 0 && Clock::now() < deadline) {
        std::array<pollfd, 3> watched{{{launch.out.read_end.get(), POLLIN},
                                       {launch.err.read_end.get(), POLLIN},
                                       {signals_.get(), POLLIN}}};
        poll(watched.data(), watched.size(), milliseconds_until(deadline));
        if (watched[0].revents != 0)
            launch.read_output();
        if (watched[1].revents != 0)
            launch.read_errors();
        if (watched[2].revents == 0)
            continue;
        take_signals();
        if (waitpid(launch.pid, &launch.outcome.wait_status, WNOHANG) > 0) {
            launch.outcome.seconds = seconds_since(launch.start);
            return true;
        }
    }
    return false;
}

// We adopt the children of each process that we kill, so this reaches all descendants.
void Runner::end_descendants(Duration grace) {
    const auto deadline = Clock::now() + grace;
    while (reap_children()) {
        if (Clock::now() >= deadline)
            for (const pid_t pid : proc::own_children())
                kill(pid, SIGKILL);
        pollfd signals{signals_.get(), POLLIN};
        poll(&signals, 1, std::max(milliseconds_until(deadline), 10));
        take_signals();
    }
}

void Runner::take_signals() {
    for (signalfd_siginfo info; read(signals_.get(), &info, sizeof info) > 0;)
        if (info.ssi_signo != SIGCHLD)
            interruption_ = static_cast<int>(info.ssi_signo);
}

} // namespace jobshell::bench
