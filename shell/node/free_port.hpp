#pragma once

#include "lua-free-config/port_range.hpp"
#include "shell/model/plan.hpp"
#include "support/fd.hpp"

namespace jobshell {

// What {{free_port}} stands for: a TCP port that no other job on this node is given meanwhile.
struct FreePort {
    uint16_t number = 0;
    Fd claim;
};

// None unless this is rank 0's node and the job uses the template. `range` is -o ports.
FreePort claim_free_port(const JobPlan& plan, NodeId node, PortRange range);

} // namespace jobshell
