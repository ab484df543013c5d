#pragma once

#include "shell/model/caller.hpp"
#include "shell/model/request.hpp"

namespace jobshell {

// Carries out --pool: starts a shell on every host, runs the command, and serves the jobs that it
// submits. Returns the command's status.
int run_pool(const JobRequest& request, const Caller& caller);

} // namespace jobshell
