#pragma once

// How a job's ranks get their hosts.

#include "shell/model/placement_request.hpp"

#include <string>

namespace jobshell {

// How many tasks go to which host, and in which order they are numbered.
struct Distribution {
    enum class Order : uint8_t {
        as_mapped,
        by_slot,   // host by host
        by_node,   // one from each host in turn
        by_object, // from each host in turn, one for each of its objects
    };

    std::optional<uint32_t> nodes; // exactly the first `nodes` hosts get tasks
    std::optional<uint32_t> tasks_per_node;
    bool cyclic = false;     // consecutive tasks go to different hosts
    bool spans = false;      // the objects of all hosts share the tasks evenly
    bool sequential = false; // the entries of the host list take turns
    Order order = Order::as_mapped;
    uint32_t plane_size = 1; // the tasks that a host numbers in its turn, by node
};

// The points on which launchers differ. The defaults are jobshell's own.
struct MappingRules {
    // Which hosts get a slot for each core. Unless this is `never`, so does this machine when it is
    // the only host.
    enum class CoreSlots : uint8_t { never, bare_in_file, without_limit };
    enum class Apps : uint8_t {
        together,        // mapped as one app, unless an app's own hosts forbid it
        apart_if_listed, // an app with its own hosts counts their slots from zero
        in_sequence,     // each app takes the slots that earlier apps left
    };

    // What a job does about other jobshells that run beside it in an allocation, with no pool.
    enum class Neighbours : uint8_t {
        avoided, // if enough is left; else overlap, with a warning
        awaited,
        ignored,
    };

    CoreSlots core_slots = CoreSlots::never;
    Apps apps = Apps::together;
    bool local_host_first = false;
    bool spreads_excess = false; // tasks beyond the slots are shared evenly, not by slots
    bool goes_round = false;     // the host list is used as often as it takes
    Neighbours neighbours = Neighbours::avoided;
};

// How many resource sets there are. The PlacementRequest says what each holds.
struct SetCounts {
    std::optional<uint32_t> total; // even_share for one on each host
    std::optional<uint32_t> per_host;
    std::optional<uint32_t> tasks; // in all
};

// Where a rank file puts a rank.
struct RankHost {
    std::string name;   // empty if `index` names the host
    uint32_t index = 0; // among the job's hosts, from 0
};

struct MappingPolicy {
    MappingRules rules;
    Distribution distribution;
    SetCounts sets;                      // for PlacementRequest::Sets::counted
    std::vector<RankHost> rank_hosts;    // by rank, beside PlacementRequest::pins
    bool keeps_allocations_order = true; // the scheduler's distribution numbers the ranks
    bool prefers_one_host = true; // beside other jobs, do not split the job if one host has room
    bool overrides_slots = false; // tasks_per_node counts, whatever a host's limit
};

} // namespace jobshell
