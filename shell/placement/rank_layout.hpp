#pragma once

// Gives each rank its host. Nothing here does I/O.

#include "shell/model/resolved_job.hpp"

namespace jobshell {

struct RankLayout {
    std::vector<Host> hosts;          // all usable hosts, with their assumed slots
    std::vector<NodeId> host_of_rank; // indexes in `hosts`
    std::vector<uint32_t> app_tasks;
    PlacementRequest placement; // the request's, with what the layout has settled
};

// Of shared resources, those that the job's -H and -f pick, or else all.
Resources chosen_among(const Resources& shared, const HostsByApp& stated);

// Throws DoesNotFit if the hosts are too few.
RankLayout lay_out_ranks(const ResolvedJob& job, const Resources& resources);

// Whether lay_out_ranks() would ask about the job's TypicalHost.
bool depends_on_hardware(const JobRequest& request, const Resources& resources);

// The request's levels of mapping and ranking, as they are for a job of so many tasks.
PlacementRequest with_default_levels(const JobRequest& request, size_t tasks);

} // namespace jobshell
