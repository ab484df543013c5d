// Schedulers that list a job's hosts in a file, and leave it to reach them by ssh or its like.

#include "shell/schedulers/scheduler.hpp"

namespace jobshell {
namespace {

// If hosts recur, each line is a slot. Otherwise each line is a whole node, with no limit on tasks.
template <const Scheduler& Self>
Allocation read_host_file(const Environment& environment) {
    HostList hosts;
    hosts.add_file(environment.at(std::string(Self.host_variables)));
    return Allocation(hosts);
}

} // namespace

constexpr Scheduler oar{.name = "oar",
                        .title = "OAR",
                        .job_variables = "OAR_JOB_ID|OAR_NODEFILE",
                        .host_variables = "OAR_NODEFILE",
                        .read_allocation = read_host_file<oar>,
                        .remote_shell = "oarsh"};

constexpr Scheduler cobalt{.name = "cobalt",
                           .title = "Cobalt",
                           .job_variables = "COBALT_JOBID|COBALT_NODEFILE",
                           .host_variables = "COBALT_NODEFILE",
                           .read_allocation = read_host_file<cobalt>};

constexpr Scheduler tcs{.name = "tcs",
                        .title = "Fujitsu TCS",
                        .job_variables = "PJM_JOBID|PJM_O_NODEINF",
                        .host_variables = "PJM_O_NODEINF",
                        .read_allocation = read_host_file<tcs>,
                        .remote_shell = "pjrsh"};

constexpr Scheduler loadleveler{.name = "loadleveler",
                                .title = "LoadLeveler",
                                .job_variables = "LOADL_STEP_ID|LOADL_HOSTFILE",
                                .host_variables = "LOADL_HOSTFILE",
                                .read_allocation = read_host_file<loadleveler>};

} // namespace jobshell
