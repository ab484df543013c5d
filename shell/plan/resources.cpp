#include "shell/plan/resources.hpp"

#include "shell/hosts/names.hpp"
#include "shell/hosts/ranges.hpp"
#include "shell/schedulers/scheduler.hpp"
#include "support/error.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jobshell {
namespace {

bool is_set(const Environment& environment, const std::string& name) {
    return !lookup(environment, name).value_or("").empty();
}

// The variable which shows that an outer launcher has placed this process, and perhaps others like
// it. Each of them filling the allocation is never what was meant.
std::optional<std::string> outer_launcher_sign(const Environment& environment) {
    for (const char* name : {"JOBSHELL_RANK", "FLUX_JOB_ID"})
        if (is_set(environment, name))
            return name;
    for (const char* size :
         {"SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "JSM_NAMESPACE_SIZE"})
        if (parse_unsigned(lookup(environment, size).value_or("")).value_or(0) > 1)
            return size;
    return std::nullopt;
}

bool is_inside(const Scheduler& scheduler, const Environment& environment) {
    const auto signs = split(scheduler.signs, ' ');
    return !signs.empty() && std::all_of(signs.begin(), signs.end(), [&](const std::string& sign) {
        const auto names = split(sign, '|');
        return std::any_of(names.begin(), names.end(),
                           [&](const std::string& name) { return is_set(environment, name); });
    });
}

// The scheduler whose allocation this process is in, if any. Naming one rules out the others.
const Scheduler* enclosing_scheduler(const std::string& launcher, const Environment& environment) {
    const bool any = launcher == "auto" || launcher == ssh.name;
    for (const Scheduler* scheduler : schedulers)
        if ((any || scheduler->name == launcher) && is_inside(*scheduler, environment))
            return scheduler;
    return nullptr;
}

std::string allocation_title(const Scheduler& scheduler) {
    return fmt::format("the {} allocation", scheduler.title);
}

HostList read_allocation(const Scheduler& scheduler, const Environment& environment) {
    try {
        HostList hosts = scheduler.allocation(environment);
        if (hosts.hosts().empty())
            throw Error("it has no hosts");
        return hosts;
    } catch (const Error& error) {
        throw Error(fmt::format("cannot read {}: {}", allocation_title(scheduler), error.what()));
    }
}

std::map<size_t, HostList> read_stated_hosts(const std::vector<HostSource>& sources) {
    std::map<size_t, HostList> by_app;
    for (const HostSource& source : sources) {
        HostList& hosts = by_app[source.app];
        if (source.is_file) {
            hosts.add_file(source.text);
            continue;
        }
        try {
            hosts.add_list(source.text);
        } catch (const Error& error) {
            throw Error(fmt::format("in the host list: {}", error.what()));
        }
    }
    return by_app;
}

HostList combined(const std::map<size_t, HostList>& by_app) {
    HostList all;
    for (const auto& [app, list] : by_app)
        for (const Host& host : list.hosts())
            all.add(host);
    return all;
}

// Makes one host of all the names that mean this machine.
Resources locate_this_machine(const HostList& list, const Environment& environment) {
    const std::vector<std::string> own_names{own_host_name(environment), machine_name()};
    const auto names = list.names();
    auto named = find_host(names, own_names[0]);
    named = named ? named : find_host(names, own_names[1]);
    const std::string own_name = named ? names[*named] : own_names[1];

    Resources resources;
    HostList merged;
    for (Host host : list.hosts()) {
        if (is_local_alias(host.name) || find_host({own_name}, host.name)) {
            host.name = own_name;
            resources.this_machine = resources.this_machine.value_or(merged.hosts().size());
        }
        merged.add(host);
    }
    resources.hosts = merged.hosts();
    return resources;
}

// A scheduler starts shells only inside its allocation, and by its own names for the hosts.
void match_to_allocation(Resources& resources, const Scheduler& scheduler,
                         const Environment& environment) {
    const auto allocated = read_allocation(scheduler, environment).names();
    std::optional<size_t> this_machine;
    HostList matched;
    for (size_t index = 0; index < resources.hosts.size(); ++index) {
        Host host = resources.hosts[index];
        if (index == resources.this_machine)
            this_machine = matched.hosts().size();
        else if (const auto found = find_host(allocated, host.name))
            host.name = allocated[*found];
        else
            throw Error(fmt::format("{} is not in {} ({}); --launcher ssh reaches other hosts",
                                    host.name, allocation_title(scheduler),
                                    printable(compress_ranges(allocated))));
        matched.add(host);
    }
    resources.hosts = matched.hosts();
    resources.this_machine = this_machine;
}

Resources this_machine_alone(const std::string& origin) {
    return {{{machine_name(), 1, std::nullopt}}, 0, origin, "", {}};
}

} // namespace

Resources find_resources(const CommandLine& command, const Environment& environment) {
    const Scheduler* scheduler = enclosing_scheduler(command.launcher, environment);
    const bool automatic = command.launcher == "auto";
    const bool by_ssh = command.launcher == ssh.name;

    Resources resources;
    if (!command.host_sources.empty()) {
        auto stated = read_stated_hosts(command.host_sources);
        resources = locate_this_machine(combined(stated), environment);
        resources.stated_by_app = std::move(stated);
        resources.origin = "the host list";
        const bool has_remote = resources.hosts.size() > (resources.this_machine ? 1U : 0U);
        if (scheduler != nullptr && has_remote && !by_ssh)
            match_to_allocation(resources, *scheduler, environment);
    } else if (scheduler == nullptr) {
        if (!automatic && !by_ssh)
            throw Error(fmt::format("--launcher {} needs hosts, and this is no allocation: one has "
                                    "all of {} set",
                                    command.launcher, scheduler_named(command.launcher).signs));
        return this_machine_alone("this machine");
    } else if (const auto sign = outer_launcher_sign(environment); sign && automatic) {
        return this_machine_alone("this machine (" + *sign + " shows an outer launcher)");
    } else {
        resources = locate_this_machine(read_allocation(*scheduler, environment), environment);
        resources.origin = allocation_title(*scheduler);
    }
    resources.launcher = command.launcher;
    if (automatic)
        resources.launcher = scheduler != nullptr ? scheduler->name : ssh.name;
    return resources;
}

} // namespace jobshell
