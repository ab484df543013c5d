#pragma once

// The state of the shell's own process.

#include "support/text.hpp"

#include <sys/resource.h>
#include <sys/stat.h>

#include <string>
#include <vector>

namespace jobshell {

// Keeps a new descriptor from becoming a standard stream that the caller had closed.
void fill_closed_streams();

// Blocks the signals that the loop is to read. prepare_own_process() includes this.
void take_over_signals();

// Makes the process fit to be a shell. Call it before any thread is made.
void prepare_own_process();

// For a program that a shell starts: no core file, and as many open files as the hard limit allows.
void set_helper_limits();

// The signals that the shell passes on to its tasks. Under nohup, SIGHUP is not among them.
const std::vector<int>& forwarded_signals();
bool ends_a_job(int signal);
bool is_ignored(int signal);
std::string signal_name(int signal);

// Lets a pending SIGTSTP take effect, and returns when the process is continued. The kernel drops
// that signal when a SIGCONT follows it, so one that comes early is never lost.
void stop_if_asked();

// A shell script's loop stops at Ctrl-C only if its command dies of SIGINT. So after a noted
// SIGINT, exit_process() dies of it too. It runs no exit handlers, since a stuck writer may still
// be running.
void note_signal(int signal, pid_t sender);
[[noreturn]] void exit_process(int status);

// Who sent this signal, if it was noted within the last second; else 0.
pid_t recent_sender_of(int signal);

// Before there is a loop, jobshell may wait for a file or for a scheduler's command. If this object
// outlives the job's time limit, the process exits with the status of a job that timed out.
class PlanningDeadline {
public:
    explicit PlanningDeadline(std::optional<Duration> time_limit);
    ~PlanningDeadline();
    PlanningDeadline(const PlanningDeadline&) = delete;
    PlanningDeadline& operator=(const PlanningDeadline&) = delete;

private:
    bool is_set_;
};

mode_t own_umask();

// The limit on open files before the shell raised its own.
const rlimit& callers_file_limit();

} // namespace jobshell
