#pragma once

#include "shell/cli/command_line.hpp"
#include "shell/schedulers/scheduler.hpp"
#include "support/environment.hpp"

namespace jobshell {

// The hosts that a job may use, and how to reach them.
struct Resources {
    std::vector<Host> hosts;
    // The host whose tasks the root runs itself. Under Slurm it runs none, even on a compute node,
    // since only the tasks of a step get Slurm's signals and are accounted for.
    std::optional<size_t> this_machine;
    std::string origin; // "the Slurm allocation"; for this machine alone it begins "this machine"
    std::string launcher;
    // What each segment's -H and -f name, or else its component of a heterogeneous job. The names
    // are spelt as in `hosts`.
    std::map<size_t, HostList> stated_by_app;

    RemoteShell remote_shell;
    bool gives_task_count = false; // the hosts are an allocation's
    std::vector<std::string> warnings;

    // What srun would do. They are empty or 0 under other schedulers and other launchers' names.
    std::vector<TaskShare> share_by_app;
    std::vector<std::string> default_layout;
    uint32_t plane_size = 0;
};

// The command line's hosts, else the allocation's, else a default host file's, else this machine.
Resources find_resources(const CommandLine& command, const Environment& environment);

} // namespace jobshell
