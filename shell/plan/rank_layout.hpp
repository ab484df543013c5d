#pragma once

// Gives each rank its host, by the rules of the command line's dialect.

#include "shell/plan/resources.hpp"

namespace jobshell {

struct RankLayout {
    std::vector<NodeId> host_of_rank; // indexes in Resources::hosts
    std::vector<uint32_t> app_tasks;
    PlacementRequest placement; // the command line's, with what the layout has settled
    std::vector<Host> hosts;    // with the slots that they were taken to have
    bool oversubscribed = false;
};

// `shared` says that other jobs hold the rest of the hosts, so that none may be overfilled.
// Throws DoesNotFit if they are too few.
RankLayout lay_out_ranks(const CommandLine& command, const Resources& resources,
                         const Environment& environment, bool shared);

bool is_this_machine_alone(const Resources& resources);

// The host that a user means by `name`, which may be any of this machine's.
std::optional<size_t> find_stated_host(const Resources& resources, const std::string& name);

} // namespace jobshell
