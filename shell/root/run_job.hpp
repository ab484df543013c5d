#pragma once

#include "shell/plan/planner.hpp"
#include "shell/root/job_family.hpp"
#include "shell/root/wireup.hpp"

namespace jobshell {

// The soft limits of this process, which its tasks must get. A shell that ssh starts lacks the
// user's limits, and a pool's shells have the pool's.
std::vector<Limit> own_limits();
std::vector<Limit> limits_to_pass_on(std::vector<Limit> callers);

// These print to standard output, and return status 0.
int show(const std::string& text);
int show_dry_run(const Plan& plan, const JobRequest& request);

// Runs as the root of a tree with one job, and returns the job's status. Under --join, the other
// shells are already running and know `port`.
int run_job(PlannedRun run, std::optional<RootPort> port = std::nullopt);

} // namespace jobshell
