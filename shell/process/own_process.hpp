#pragma once

// The state of the shell's own process.

#include <sys/resource.h>
#include <sys/stat.h>

#include <string>
#include <vector>

namespace jobshell {

// Under an outer jobshell, starts this program again without the native client, which would stand
// in for the OpenPMIx that the shell embeds.
void shed_native_client(char** argv);

// Keeps a new descriptor from becoming a standard stream that the caller had closed.
void fill_closed_streams();

// Blocks the signals that the loop is to read. prepare_own_process() includes this.
void take_over_signals();

// Makes the process fit to be a shell. Call it before any thread is made.
void prepare_own_process();

// The signals that the shell passes on to its tasks. Under nohup, SIGHUP is not among them.
const std::vector<int>& forwarded_signals();
bool ends_a_job(int signal);
std::string signal_name(int signal);

// Lets a pending SIGTSTP take effect, and returns when the process is continued. The kernel drops
// that signal when a SIGCONT follows it, so one that comes early is never lost.
void stop_if_asked();

mode_t own_umask();

// The limit on open files before the shell raised its own.
const rlimit& callers_file_limit();

} // namespace jobshell
