#pragma once

#include "shell/root/job_family.hpp"
#include "shell/root/wireup.hpp"

namespace jobshell {

// The soft limits of a process that its tasks must be given. A shell that ssh starts has others
// than the user set, and a pool's has those of the pool.
std::vector<Limit> own_limits();
std::vector<Limit> limits_to_pass_on(std::vector<Limit> callers);

// Is the root of a tree with one job, and returns its status. Under --join, the other shells run
// already and have been told of `port`.
int run_job(const CommandLine& command, const Caller& caller, Plan plan,
            std::optional<RootPort> port = std::nullopt);

} // namespace jobshell
