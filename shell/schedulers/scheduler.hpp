#pragma once

// To add a scheduler, write one file that defines its Scheduler and name it in the table below.

#include "shell/hosts/host_list.hpp"
#include "shell/schedulers/commands.hpp"
#include "shell/schedulers/starter.hpp"

#include <array>

namespace jobshell {

// What the scheduler has granted.
struct Allocation {
    struct Component {
        HostList hosts;
        TaskShare share;
    };

    Allocation() = default;
    explicit Allocation(HostList hosts) { components.emplace_back().hosts = std::move(hosts); }

    std::vector<Component> components; // several only in a heterogeneous job

    // The host of each rank, if the scheduler's launcher would not fill the first component.
    std::vector<std::string> default_layout;
    // The job's count of tasks, if it has one. It may be less than the slots.
    std::optional<uint64_t> tasks;
    // If not 0, the scheduler's launcher deals ranks round the hosts, this many at a time.
    uint32_t plane_size = 0;
};

struct StartRequest {
    const std::vector<std::string>& hosts;
    const RemoteArgv& remote_argv;
    const Environment& environment;
    const RemoteShell& remote_shell;
};

struct Scheduler {
    std::string_view name;  // for --launcher
    std::string_view title; // for messages

    // Variable names, as in "A B|OLD_B". All `job_variables` are set inside a job, and the first
    // holds its id. The allocation can be read if all `host_variables` are set too. ssh has
    // neither.
    std::string_view job_variables;
    std::string_view host_variables;
    Allocation (*read_allocation)(const Environment&) = nullptr;

    SecretChannel secret_channel = SecretChannel::standard_input;
    std::vector<StartCommand> (*start)(const StartRequest&) =
        nullptr;                        // null for schedulers that use ssh
    std::string_view remote_shell = {}; // the scheduler's replacement for ssh
};

extern const Scheduler flux, slurm, lsf, pbs, grid_engine, oar, cobalt, tcs, loadleveler, ssh,
    local_fork;

// In the order of detection. Flux often runs inside another scheduler's allocation.
inline constexpr std::array schedulers{&flux,   &slurm, &lsf,         &pbs, &grid_engine, &oar,
                                       &cobalt, &tcs,   &loadleveler, &ssh, &local_fork};
constexpr std::string_view launcher_choices = "auto slurm lsf pbs sge flux ssh fork";

const Scheduler& scheduler_named(std::string_view name);

// The first of `variables`, as Scheduler spells them, that is unset or empty.
std::optional<std::string> first_missing(std::string_view variables,
                                         const Environment& environment);

// The scheduler whose job this process is in, if any. A job whose hosts can be read comes first.
const Scheduler* enclosing_scheduler(const Environment& environment);

std::string job_id(const Scheduler& scheduler, const Environment& environment);

// Whether this is an LSF job under IBM's Cluster System Management, where nodes are reached by ssh.
bool is_under_csm(const Environment& environment);

// This node's host name according to its Flux broker, if the broker gives one.
std::optional<std::string> flux_host_name(const Environment& environment);

// Gives `environment` the thread counts that PBS set for the shell whose environment is `nodes`.
void apply_pbs_chunk(Environment& environment, const Environment& nodes);

// For the starters that reach one host at a time.
using WrapRemote = std::function<Argv(const std::string& host, const Argv& remote)>;
std::vector<StartCommand> command_for_each_host(const StartRequest& request,
                                                const WrapRemote& wrap);

} // namespace jobshell
