#pragma once

// The files that name each rank's host and CPUs.

#include "shell/cli/option_table.hpp"

namespace jobshell {

// Open MPI's: "rank 0=a slot=0:0-2".
void read_rank_file(OptionUse& use, const std::string& file);

// jsrun's explicit resource file: "rank: 0: { host: 1; cpu: {0-3}; gpu: {0} } : app 0". It gives
// the apps their counts, and their programs if it names any.
void read_resource_file(CommandLine& command);

} // namespace jobshell
