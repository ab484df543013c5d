#pragma once

#include "shell/cli/command_line.hpp"
#include "support/environment.hpp"

namespace jobshell {

// The hosts that a job may use, and how to reach them.
struct Resources {
    std::vector<Host> hosts;
    std::optional<size_t> this_machine; // its index, if it is one of them
    std::string origin;                 // "the Slurm allocation"
    std::string launcher;
    std::map<size_t, HostList> stated_by_app; // what each segment's -H and -f name
};

// The command line's hosts, else the allocation's, else this machine alone.
Resources find_resources(const CommandLine& command, const Environment& environment);

} // namespace jobshell
