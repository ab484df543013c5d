#include "shell/schedulers/starter.hpp"

#include "shell/hosts/names.hpp"
#include "shell/schedulers/scheduler.hpp"
#include "shell/schedulers/slurm.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace jobshell {
namespace {

// These describe the node that they were set on, and are wrong anywhere else.
constexpr const char* node_variables[] = {
    "FLUX_URI",        "PBS_GPUFILE",        "SGE_BINDING",
    "SLURMD_NODENAME", "SLURM_CPUS_ON_NODE", "SLURM_GPUS_ON_NODE",
    "SLURM_JOB_GPUS",  "SLURM_STEP_GPUS",    "SLURM_TOPOLOGY_ADDR",
};

// A scheduler may set these on each node. Where it does not, the caller's choice holds.
constexpr const char* gpu_variables[] = {
    "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK",
};

// `names` are a variable's spellings, as in "NEW|OLD".
std::string value_of(const std::string& names, const Environment& environment) {
    for (const std::string& name : split(names, '|'))
        if (std::string value = lookup(environment, name).value_or(""); !value.empty())
            return value;
    return "";
}

} // namespace

const Scheduler& scheduler_named(std::string_view name) {
    for (const Scheduler* scheduler : schedulers)
        if (scheduler->name == name)
            return *scheduler;
    throw Error("there is no launcher " + std::string(name));
}

std::optional<std::string> first_missing(std::string_view variables,
                                         const Environment& environment) {
    for (const std::string& variable : split(variables, ' '))
        if (value_of(variable, environment).empty())
            return variable.substr(0, variable.find('|'));
    return std::nullopt;
}

const Scheduler* enclosing_scheduler(const Environment& environment) {
    const Scheduler* unreadable = nullptr;
    for (const Scheduler* scheduler : schedulers) {
        if (scheduler->read_allocation == nullptr ||
            first_missing(scheduler->job_variables, environment))
            continue;
        if (!first_missing(scheduler->host_variables, environment))
            return scheduler;
        unreadable = unreadable != nullptr ? unreadable : scheduler;
    }
    return unreadable;
}

std::string job_id(const Scheduler& scheduler, const Environment& environment) {
    return value_of(split(scheduler.job_variables, ' ').at(0), environment);
}

std::string allocation_id(const Environment& environment) {
    const Scheduler* scheduler = enclosing_scheduler(environment);
    if (scheduler == nullptr)
        return "";
    return std::string(scheduler->name) + "-" + job_id(*scheduler, environment);
}

std::vector<StartCommand> command_for_each_host(const StartRequest& request,
                                                const WrapRemote& wrap) {
    const SharedEnvironment environment(request.environment);
    std::vector<StartCommand> commands;
    commands.reserve(request.hosts.size());
    for (const std::string& host : request.hosts) {
        Argv argv = wrap(host, request.remote_argv(host));
        commands.push_back({std::move(argv), environment, {host}});
    }
    return commands;
}

SecretChannel secret_channel(std::string_view launcher) {
    return scheduler_named(launcher).secret_channel;
}

std::vector<StartCommand> start_commands(std::string_view launcher,
                                         const std::vector<std::string>& hosts,
                                         const RemoteArgv& remote_argv,
                                         const Environment& environment,
                                         const RemoteShell& remote_shell) {
    if (hosts.empty())
        return {};
    return scheduler_named(launcher).start({hosts, remote_argv, environment, remote_shell});
}

// A scheduler's name for a node need not be its host name. Under Flux, Slurm's variable would name
// the caller's node.
std::string own_host_name(const Environment& environment) {
    const auto name = environment.contains("FLUX_URI") ? flux_host_name(environment)
                                                       : lookup(environment, "SLURMD_NODENAME");
    return name ? *name : machine_name();
}

Environment inherited_on_node(const Environment& callers, const Environment& nodes) {
    return inherited_on_node(callers, nodes, callers);
}

Environment inherited_on_node(const Environment& callers, const Environment& nodes,
                              const Environment& roots) {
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
    if (lookup(callers, "DISPLAY").value_or("").starts_with("localhost:")) { // ssh forwards it
        environment.erase("DISPLAY");
        take_from_node("DISPLAY");
    }
    apply_slurmd_changes(environment, roots, nodes);
    apply_pbs_chunk(environment, nodes);
    if (const auto hostname = environment.find("HOSTNAME"); hostname != environment.end())
        hostname->second = machine_name(); // a starter may have copied the caller's
    return environment;
}

} // namespace jobshell
