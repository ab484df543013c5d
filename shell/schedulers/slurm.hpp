#pragma once

// What Slurm's two files share: slurm.cpp reads the job, and slurm_step.cpp starts the shells.

#include "shell/schedulers/scheduler.hpp"

namespace jobshell {

// Whether this process belongs to the task that has the terminal of `srun --pty`, or to any other
// task that srun started.
bool is_at_srun_terminal(const Environment& environment);
bool is_srun_task(const Environment& environment);

// Whether it is in a step that srun started at all. The batch script and salloc's shell are not.
bool is_in_numbered_step(const Environment& environment);

// The node lists of the job's components. An ordinary job has one.
std::vector<std::vector<std::string>> slurm_component_hosts(const Environment& environment);

// What the job's variables tell srun to give each task.
TaskShare slurm_task_share(const Environment& environment);

// The first srun on the PATH that is no link to a jobshell.
std::optional<std::string> find_real_srun(const Environment& environment);

std::vector<StartCommand> start_slurm_steps(const StartRequest& request);

// If start_slurm_steps() started this shell, repeats in `environment` what the node changed between
// `given_to_srun` and the shell's own: its GPUs, the TaskProlog's variables, the fabric's keys.
void apply_slurmd_changes(Environment& environment, const Environment& given_to_srun,
                          const Environment& shells);

// "2(x3),1" for 2, 2, 2, 1.
std::string compress_counts(const std::vector<uint32_t>& counts);

} // namespace jobshell
