#pragma once

// The files that name each rank's host and CPUs.

#include "shell/plan/policies.hpp"

namespace jobshell {

// Open MPI's: "rank 0=a slot=0:0-2".
void read_rank_file(const PolicyUse& use, const std::string& file);

// jsrun's explicit resource file: "rank: 0: { host: 1; cpu: {0-3}; gpu: {0} } : app 0". It gives
// the apps their counts, and their programs if it names any.
void read_resource_file(JobRequest& job);
// Places the resource file's ranks again, once the hosts behind "host: *" are known.
void place_explicit_sets(JobRequest& job, size_t host_count);

uint32_t rank_file_number(const std::string& text, std::string_view what);

} // namespace jobshell
