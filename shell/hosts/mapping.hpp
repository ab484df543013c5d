#pragma once

// Which host runs each rank. Hosts are named by their index in the list that is given.

#include "shell/hosts/host_list.hpp"
#include "support/error.hpp"
#include "support/layout.hpp"

namespace jobshell {

// The hosts lack the slots, cores or GPUs for a job. More of them might do.
class DoesNotFit : public Error {
public:
    using Error::Error;
};

// How many tasks go to which host, and in which order they are numbered.
struct Distribution {
    enum class Order : uint8_t {
        as_mapped,
        by_slot,   // host by host
        by_node,   // one from each host in turn
        by_object, // from each host in turn, one for each of its objects
    };

    std::optional<uint32_t> nodes; // each of the first so many hosts gets a task, and no other
    std::optional<uint32_t> tasks_per_node;
    bool cyclic = false;     // consecutive tasks go to different hosts
    bool spans = false;      // the objects of all hosts share the tasks evenly
    bool sequential = false; // the entries of the host list take turns
    Order order = Order::as_mapped;
    bool skips_this_machine = false;
    std::vector<std::string> excluded_hosts = {}; // names, or places in the list counted from 1
};

struct MappingRequest {
    std::optional<uint64_t> tasks; // by default, as many as there are slots
    Distribution distribution;
    bool oversubscribe = false;
    std::string origin; // of the hosts, for messages

    bool spreads_excess = false;   // tasks beyond the slots are shared evenly, not by slots
    uint32_t objects_per_host = 1; // for `spans`
};

using TaskCounts = std::vector<uint32_t>; // by host

// These throw DoesNotFit, with the counts, if the tasks do not fit.
TaskCounts count_tasks(std::vector<Host> hosts, const MappingRequest& request);
// Goes round the list's entries, or with `tasks_per_node` its hosts, as often as it takes.
std::vector<NodeId> go_round(std::vector<Host> hosts, const MappingRequest& request);

// Numbers the tasks in rounds over the hosts. `turn` says how many a host numbers in a round.
std::vector<NodeId> rank_in_turns(TaskCounts counts,
                                  const std::function<uint32_t(NodeId, uint32_t round)>& turn);
// The same for the orders that need no look at the hardware.
std::vector<NodeId> rank_in_order(TaskCounts counts, const Distribution& distribution);

// The ranks of every node, in time that grows only with the ranks.
std::vector<std::vector<Rank>> ranks_by_node(const Layout& layout, size_t nodes);

} // namespace jobshell
