#pragma once

// Which host runs each rank. Hosts are named by their index in the list that is given.

#include "shell/model/mapping_policy.hpp"
#include "shell/model/resources.hpp"
#include "shell/placement/turns.hpp"

namespace jobshell {

struct MappingRequest {
    std::optional<uint64_t> tasks; // by default, as many as there are slots
    Distribution distribution;
    bool oversubscribe = false;
    std::string origin; // of the hosts, for messages

    bool spreads_excess = false;   // tasks beyond the slots are shared evenly, not by slots
    uint32_t objects_per_host = 1; // for `spans`
};

// These throw DoesNotFit, with the counts, if the tasks do not fit.
TaskCounts count_tasks(std::vector<Host> hosts, const MappingRequest& request);
// Goes round the list's entries, or with `tasks_per_node` its hosts, as often as it takes.
std::vector<NodeId> go_round(std::vector<Host> hosts, const MappingRequest& request);

// Numbers the tasks, in an order that needs no look at the hardware.
std::vector<NodeId> rank_in_order(TaskCounts counts, const Distribution& distribution);

// The ranks of every node, in time that grows only with the ranks.
std::vector<std::vector<Rank>> ranks_by_node(const Layout& layout, size_t nodes);

} // namespace jobshell
