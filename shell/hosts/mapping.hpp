#pragma once

#include "shell/hosts/host_list.hpp"
#include "support/error.hpp"
#include "support/layout.hpp"

namespace jobshell {

// The hosts lack the slots, cores or GPUs for a job. More of them might do.
class DoesNotFit : public Error {
public:
    using Error::Error;
};

// How many tasks go to which host.
struct Distribution {
    std::optional<uint32_t> nodes; // each of the first so many hosts gets a task, and no other
    std::optional<uint32_t> tasks_per_node;
    bool cyclic = false; // consecutive ranks go to different hosts
};

struct MappingRequest {
    std::optional<uint64_t> tasks; // by default, as many as there are slots
    Distribution distribution;
    bool oversubscribe = false;
    std::string origin; // of the hosts, for messages
};

// Gives each rank its host, by its index in `hosts`. Throws DoesNotFit, with the counts, if the
// tasks do not fit.
Layout map_ranks(std::vector<Host> hosts, const MappingRequest& request);

} // namespace jobshell
