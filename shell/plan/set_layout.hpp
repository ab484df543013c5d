#pragma once

// jsrun's layout: resource sets fill the hosts, and ranks are dealt to the sets.

#include "shell/cli/command_line.hpp"
#include "shell/plan/this_machine.hpp"

namespace jobshell {

struct SetRequest {
    const CommandLine& command;
    const std::vector<Host>& hosts; // a slot stands for a core where the cores are not known
    const std::string& origin;
    const Environment& environment;
    bool shared = false;
};

// Returns each rank's index in `hosts`, and settles how many tasks a set has.
std::vector<NodeId> lay_out_sets(const SetRequest& request, PlacementRequest& placement,
                                 ThisMachine& machine);

} // namespace jobshell
