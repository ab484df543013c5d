#pragma once

// Completes srun's options from the Slurm job's variables. Under the name srun, a step that
// jobshell cannot run as asked is left to the real one.

#include "shell/cli/command_line.hpp"
#include "shell/model/caller.hpp"
#include "support/fd.hpp"

namespace jobshell {

// Throws, saying why, unless jobshell can stand in for srun in this environment.
void check_step_environment(const Environment& environment);

// Outside a pool nothing keeps steps apart, so only one at a time may be jobshell's: it is so while
// the result is open. A step that needs all of the job's CPUs waits for its turn, as under Slurm.
// Throws for one that Slurm could run beside others.
Fd take_turn_among_steps(const CommandLine& command, const JobRequest& job,
                         const Environment& environment);

// Throws `why` if there is no real srun.
[[noreturn]] void execute_real_srun(const std::vector<std::string>& words, const Error& why);

// Reads the variables that stand for srun's options, where the command line lacks those.
void read_srun_variables(CommandLine& command, const Environment& environment);

// Under any name: turns the StepOptions into parts of the job's request.
void apply_step_options(CommandLine& command, const Caller& caller);

// Gives the job the tasks and the hosts that srun would give its step.
void lay_out_step(CommandLine& command, const Environment& environment, uint32_t cpus_per_task,
                  bool in_pool);

// Replaces the app, whose program names the file of --multi-prog, with that file's apps.
void read_multi_prog(JobRequest& job);

} // namespace jobshell
