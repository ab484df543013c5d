#include "shell/cli/command_line.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jobshell {
namespace {

void allow_only(const CommandLine& command, std::string_view action, std::string_view allowed) {
    const auto names = split(allowed, ' ');
    for (const std::string& name : command.stated)
        if (name != action && std::ranges::find(names, name) == names.end())
            throw Error(fmt::format("{} does not go with {}, which takes {}", name, action,
                                    join(names, ", ")));
}

void exclude(const CommandLine& command, std::string_view names, std::string_view reason) {
    for (const std::string& name : split(names, ' '))
        if (command.stated.contains(name))
            throw Error(fmt::format("{} does not go with {}", name, reason));
}

void check_app(const CommandLine& command, size_t index) {
    const AppRequest& app = command.job.apps[index];
    if (app.argv.empty())
        throw Error(command.job.apps.size() > 1
                        ? fmt::format("app {} has no program; ':' stands between two", index)
                        : fmt::format("no program to run; {} --help shows the usage",
                                      dialect_name(command.dialect)));
    if (app.cores_per_task > 0 && command.job.placement.bind_to == Level::none)
        throw Error("-c binds each task, which --bind-to none forbids");
    if (app.cores_per_task > 0 &&
        (command.policies.cpus_per_rank || command.job.placement.bind_count != 1))
        throw Error("-c and another option both say how many cores each task gets");
}

void check_sets(const CommandLine& command) {
    exclude(
        command, "-n -c -g --ppn --map-by --rank-by --bind-to --ranks-per-gpu -gpus-per-proc -rr",
        "resource sets, which take --nrs, --tasks_per_rs, --cpu_per_rs, --gpu_per_rs and --bind");
    if (!command.job.explicit_sets.path.empty())
        exclude(command,
                "--nrs --rs_per_host --rs_per_socket --tasks_per_rs -p --cpu_per_rs --gpu_per_rs",
                "--erf_input, whose file places every rank");
    else if (command.job.apps.size() > 1)
        throw Error("resource sets run one program; --erf_input places several");
}

void check_pins(const CommandLine& command) {
    const PlacementRequest& placement = command.job.placement;
    if (placement.pins.empty()) {
        if (command.policies.bind_to.value_or("").starts_with("cpu-list"))
            throw Error("--bind-to cpu-list needs --cpu-list");
        return;
    }
    const char* const reason = "an option that names the tasks' CPUs";
    exclude(command, "-c", reason);
    if (command.policies.cpus_per_rank || placement.rank_by != Level::none ||
        (command.policies.style == BindingStyle::open_mpi && placement.map_by != Level::none))
        throw Error(
            fmt::format("mapping or ranking by a node's objects does not go with {}", reason));
    if (!command.job.mapping.rank_hosts.empty())
        exclude(command, "--ppn -N --nodes --rank-by", "a file that names the ranks' hosts");
}

void check_cpus_per_rank(const CommandLine& command) {
    const PlacementRequest& placement = command.job.placement;
    if (!command.policies.cpus_per_rank)
        return;
    const Level cpu = placement.counts_hwthreads || placement.bind_to == Level::hwthread
                          ? Level::hwthread
                          : Level::core;
    if (placement.bind_to.value_or(cpu) != cpu && placement.bind_to != Level::none)
        throw Error(fmt::format("PE={} binds to {}s, so it does not go with --bind-to {}",
                                *command.policies.cpus_per_rank, level_name(cpu),
                                command.policies.bind_to.value_or("")));
    if (*command.policies.cpus_per_rank > 1 && placement.map_by != Level::none &&
        placement.map_by <= cpu)
        throw Error(fmt::format("PE={} does not fit in one {}; map by slot or socket",
                                *command.policies.cpus_per_rank, level_name(placement.map_by)));
}

} // namespace

void check_command_line(const CommandLine& command) {
    for (const char* inquiry : {"--ps", "--stacks"}) {
        if (!command.stated.contains(inquiry))
            continue;
        allow_only(command, inquiry, "--job -v");
        if (!command.job.apps[0].argv.empty() || command.job.apps.size() > 1)
            throw Error(fmt::format("{} takes no program; --job ID names a job", inquiry));
        return;
    }
    if (!command.job_id.empty())
        throw Error("--job names the job for --ps or --stacks");
    if (command.stated.contains("--pool")) {
        allow_only(command, "--pool",
                   "-H -f --nodes --ppn --launcher -launcher-exec -o --config --report --timeout "
                   "--oversubscribe -v");
        if (command.job.apps[0].argv.empty())
            throw Error("--pool needs a command, such as a script that starts jobs");
        return;
    }
    for (size_t index = 0; index < command.job.apps.size(); ++index)
        check_app(command, index);
    if (command.job.hosts.join &&
        (!command.job.hosts.sources.empty() || !command.job.hosts.launcher.empty()))
        throw Error("under --join the outer launcher has chosen the hosts; leave out -H, -f and "
                    "--launcher");
    if (command.rules == Dialect::jsrun)
        check_sets(command);
    check_pins(command);
    check_cpus_per_rank(command);
}

} // namespace jobshell
