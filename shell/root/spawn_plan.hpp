#pragma once

// How a task's request to spawn becomes a JobRequest, like that of a command line.

#include "shell/model/resolved_job.hpp"
#include "shell/tree/queries.hpp"

namespace jobshell {

// "./worker", or "./a and ./b"
std::string spawned_programs(const SpawnRequest& request);

// Whether the parent has opened a port, at which it waits for the child's MPI_Init.
bool expects_mpi_program(const SpawnRequest& request);

// The child gets its parent's JobSettings, and the variables and directory of its parent's app. It
// reads a file if the spawn's map_by names one.
JobRequest request_for_spawn(const ResolvedJob& parent, const question::Spawn& spawn);

// The hosts that the request names and the tree lacks. Reads the request's host files.
std::vector<Host> hosts_beyond(const Resources& whole, const JobRequest& request);

} // namespace jobshell
