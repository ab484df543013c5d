#pragma once

// To add a scheduler, write one file that defines its Scheduler and name it in the table below.

#include "shell/hosts/host_list.hpp"
#include "shell/schedulers/commands.hpp"
#include "shell/schedulers/starter.hpp"

#include <array>

namespace jobshell {

struct StartRequest {
    const std::vector<std::string>& hosts;
    const RemoteArgv& remote_argv;
    const Environment& environment;
};

struct Scheduler {
    std::string_view name;  // for --launcher
    std::string_view title; // for messages

    // The variables that are all set inside an allocation, as in "A B|OLD_B". ssh has none.
    std::string_view signs;
    HostList (*allocation)(const Environment&);

    SecretChannel secret_channel;
    std::vector<StartCommand> (*start)(const StartRequest&);
};

extern const Scheduler flux, slurm, lsf, pbs, grid_engine, ssh;

// In the order of detection. Flux often runs inside another scheduler's allocation.
inline constexpr std::array schedulers{&flux, &slurm, &lsf, &pbs, &grid_engine, &ssh};
constexpr std::string_view launcher_choices = "auto slurm lsf pbs sge flux ssh";

const Scheduler& scheduler_named(std::string_view name);

// For the starters that reach one host at a time.
using WrapRemote = std::function<Argv(const std::string& host, const Argv& remote)>;
std::vector<StartCommand> command_for_each_host(const StartRequest& request,
                                                const WrapRemote& wrap);

} // namespace jobshell
