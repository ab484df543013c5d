#pragma once

#include "shell/model/resolved_job.hpp"

namespace jobshell {

// Looks up all that fit() needs to know about the hosts and cannot find out itself: what the job's
// names for them mean, and their hardware.
void add_host_facts(ResolvedJob& job, const Resources& whole);

} // namespace jobshell
