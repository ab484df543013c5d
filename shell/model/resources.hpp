#pragma once

#include "shell/hosts/host_list.hpp"
#include "support/error.hpp"

namespace jobshell {

// The hosts lack the slots, cores or GPUs for a job. More hosts might be enough.
class DoesNotFit : public Error {
public:
    using Error::Error;
};

// What the launcher "ssh" runs.
struct RemoteShell {
    struct Login {
        std::string user;  // empty for the default
        uint16_t port = 0; // 0 for the default
    };

    std::vector<std::string> command{"ssh"}; // and the arguments that go before the host
    std::map<std::string, Login> logins;     // by host
};

// What the scheduler's own launcher gives each task, besides its node.
struct TaskShare {
    uint32_t cpus = 0; // 0 if the job did not ask
    bool binds_cpus = true;
    std::string gpu_binding; // as Slurm's --gpu-bind spells it; empty for all of the node's GPUs
};

// The hosts that a job may use, and how to reach them.
struct Resources {
    enum class Source : uint8_t { host_list, this_machine, allocation, outer_launcher };

    std::vector<Host> hosts;
    // The host whose tasks the root runs itself. Under Slurm it runs none, even on a compute node,
    // since only the tasks of a step get Slurm's signals and are accounted for.
    std::optional<size_t> this_machine;
    Source source = Source::host_list;
    std::string origin;     // for messages: "the Slurm allocation"
    bool is_shared = false; // with the other jobs of a tree, so no host may be overfilled
    std::string launcher;   // the name of the Scheduler that starts shells on the hosts
    RemoteShell remote_shell;

    // What each app's -H and -f name, or else its component of a heterogeneous job. The names are
    // spelt as in `hosts`.
    HostsByApp stated_by_app;

    // What srun would do. These are empty or 0 under other schedulers and other launchers' names.
    std::vector<TaskShare> share_by_app;
    std::vector<std::string> default_layout;
    uint32_t plane_size = 0;
};

} // namespace jobshell
