#include "shell/schedulers/starter.hpp"

#include "shell/hosts/names.hpp"
#include "shell/schedulers/scheduler.hpp"
#include "support/error.hpp"

namespace jobshell {
namespace {

// These describe the node that they were set on, and are wrong anywhere else.
constexpr const char* node_variables[] = {
    "FLUX_URI",       "PBS_GPUFILE",        "SLURMD_NODENAME",     "SLURM_CPUS_ON_NODE",
    "SLURM_JOB_GPUS", "SLURM_GPUS_ON_NODE", "SLURM_TOPOLOGY_ADDR",
};

// A scheduler may set these on each node. Where it does not, the caller's choice holds.
constexpr const char* gpu_variables[] = {
    "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK",
};

} // namespace

const Scheduler& scheduler_named(std::string_view name) {
    for (const Scheduler* scheduler : schedulers)
        if (scheduler->name == name)
            return *scheduler;
    throw Error("there is no launcher " + std::string(name));
}

std::vector<StartCommand> command_for_each_host(const StartRequest& request,
                                                const WrapRemote& wrap) {
    std::vector<StartCommand> commands;
    commands.reserve(request.hosts.size());
    for (const std::string& host : request.hosts)
        commands.push_back({wrap(host, request.remote_argv(host)), request.environment, {host}});
    return commands;
}

SecretChannel secret_channel(std::string_view launcher) {
    return scheduler_named(launcher).secret_channel;
}

std::vector<StartCommand> start_commands(std::string_view launcher,
                                         const std::vector<std::string>& hosts,
                                         const RemoteArgv& remote_argv,
                                         const Environment& environment) {
    if (hosts.empty())
        return {};
    return scheduler_named(launcher).start({hosts, remote_argv, environment});
}

std::string own_host_name(const Environment& environment) {
    // Slurm's name for a node need not be its host name. Under Flux it would be the caller's.
    const auto name = lookup(environment, "SLURMD_NODENAME");
    return name && !environment.contains("FLUX_URI") ? *name : machine_name();
}

Environment inherited_on_node(const Environment& callers, const Environment& nodes) {
    Environment environment = callers;
    const auto take_from_node = [&](const char* name) {
        if (const auto value = lookup(nodes, name))
            environment[name] = *value;
    };
    for (const char* name : node_variables) {
        environment.erase(name);
        take_from_node(name);
    }
    for (const char* name : gpu_variables)
        take_from_node(name);
    if (const auto hostname = environment.find("HOSTNAME"); hostname != environment.end())
        hostname->second = machine_name(); // a starter may have copied the caller's
    return environment;
}

} // namespace jobshell
