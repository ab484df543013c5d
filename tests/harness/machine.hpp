#pragma once

// What tests see of the machine, or of all the cluster's nodes, through /proc.

#include <sys/types.h>

#include <string>
#include <vector>

namespace jobshell::test {

std::string host_name();

// Whether this is the head node of tests/cluster/run, whose other nodes are n1 to n4.
bool in_cluster();

std::vector<pid_t> all_pids();

// A file or link under /proc/PID; empty once the process has gone.
std::string proc_file(pid_t pid, const std::string& name);
std::string proc_link(pid_t pid, const std::string& name);

// A line of /proc/PID/status, such as "State" or "VmHWM", without its name.
std::string proc_status(pid_t pid, const std::string& field);

// Gives this process an empty /dev/shm of its own, so that what appears there is its commands'.
void isolate_shared_memory();

// This process's /dev/shm, then that of each other node.
std::vector<std::string> shared_memory_directories();

} // namespace jobshell::test
