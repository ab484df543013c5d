#pragma once

// How a task's request to spawn becomes a job, by way of the same planner as a command line.

#include "shell/plan/planner.hpp"
#include "shell/tree/queries.hpp"

namespace jobshell {

// "./worker", or "./a and ./b"
std::string spawned_programs(const SpawnRequest& request);

// Whether the parent has opened a port, at which it waits for the child's MPI_Init.
bool expects_mpi_program(const SpawnRequest& request);

// The child keeps its parent's settings and variables.
CommandLine command_for_spawn(CommandLine parents, const JobPlan& parent_plan,
                              const question::Spawn& spawn);

struct SpawnPlan {
    JobPlan job;
    bool takes_free_slots = false;
};

// On free slots if there are enough, and else wherever no limit is stated. It reads files.
SpawnPlan plan_spawned_job(const CommandLine& command, const Caller& caller, const Resources& free,
                           const Resources& overfull);

} // namespace jobshell
