#pragma once

// Reaches a jobshell by the id of the Slurm job that it runs in.

#include "shell/cli/command_line.hpp"

#include <sys/types.h>

namespace jobshell::control {

// `id` may name a task of a job array, as in "1234_5".
bool runs_in_batch_job(pid_t pid, const std::string& id);

// Execs an srun that repeats the question on the node that runs the job's script. Returns if Slurm
// knows no such job of the user's, and throws if the job has no jobshell to ask.
void ask_on_batch_host(const std::string& id, const CommandLine& command);

} // namespace jobshell::control
