#pragma once

// jsrun's layout: resource sets fill the hosts, and ranks are dealt to the sets.

#include "shell/model/resolved_job.hpp"

namespace jobshell {

// Returns each rank's index in `hosts`, and settles how many tasks a set has. A host's slots stand
// for its cores where those are not known.
std::vector<NodeId> lay_out_sets(const ResolvedJob& job, const Resources& resources,
                                 const std::vector<Host>& hosts, PlacementRequest& placement);

} // namespace jobshell
