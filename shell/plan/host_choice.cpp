#include "shell/plan/host_choice.hpp"

#include "shell/hosts/names.hpp"
#include "shell/placement/topology.hpp"
#include "shell/plan/rank_layout.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jobshell {
namespace {

void keep_hosts(Resources& resources, std::vector<Host> hosts) {
    const std::string own =
        resources.this_machine ? resources.hosts[*resources.this_machine].name : "";
    resources.hosts = std::move(hosts);
    const auto found = std::ranges::find(resources.hosts, own, &Host::name);
    resources.this_machine.reset();
    if (found != resources.hosts.end())
        resources.this_machine = found - resources.hosts.begin();
}

// A stated count holds as far as the host has free slots.
Host narrowed(const Resources& free, const Host& stated) {
    const auto index = find_stated_host(free, stated.name);
    if (!index)
        throw Error(fmt::format("{} is not among the hosts of {}", stated.name, free.origin));
    Host host = free.hosts[*index];
    host.binding = stated.binding;
    if (stated.limit) {
        host.slots = std::min(host.slots, stated.slots);
        host.limit = std::min(host.limit.value_or(*stated.limit), *stated.limit);
    }
    return host;
}

} // namespace

// Without other hosts, a rank file that names all its own is the list of them.
Resources callers_resources(CommandLine command, const Caller& caller) {
    for (HostSource& source : command.host_sources)
        if (source.is_file)
            source.text = caller.absolute(source.text);
    command.default_hostfile = caller.absolute(command.default_hostfile);
    Resources resources = find_resources(command, caller.environment);
    if (command.rank_hosts.empty() || !is_this_machine_alone(resources))
        return resources;
    std::set<std::string> seen;
    for (const RankHost& host : command.rank_hosts) {
        if (host.name.empty())
            return resources;
        if (seen.insert(host.name).second)
            command.host_sources.push_back({false, host.name, 0});
    }
    return find_resources(command, caller.environment);
}

Resources joined_resources(const std::vector<std::string>& names) {
    Resources resources;
    resources.this_machine = 0;
    resources.origin = "the outer launcher";
    resources.launcher = "join";
    for (const std::string& name : names.empty() ? std::vector{machine_name()} : names)
        resources.hosts.push_back({name, 1, std::nullopt});
    return resources;
}

Resources pool_resources(const CommandLine& command, const Caller& caller) {
    Resources resources = callers_resources(command, caller);
    std::vector<Host> hosts = resources.hosts;
    std::erase_if(hosts, [](const Host& host) { return host.slots == 0; });
    const size_t nodes = command.distribution.nodes.value_or(std::max<size_t>(hosts.size(), 1));
    if (nodes > hosts.size())
        throw Error(fmt::format("the pool needs {} hosts with slots, but {} has {}", nodes,
                                resources.origin, hosts.size()));
    hosts.resize(nodes);
    if (is_this_machine_alone(resources))
        hosts[0].slots = usable_core_count();
    for (Host& host : hosts)
        host.limit = host.slots = command.distribution.tasks_per_node.value_or(host.slots);
    keep_hosts(resources, std::move(hosts));
    return resources;
}

Resources chosen_among(const Resources& free, const CommandLine& command, const Caller& caller) {
    Resources all;
    all.hosts = free.hosts;
    all.this_machine = free.this_machine;
    all.origin = free.origin;
    all.launcher = free.launcher;
    for (Host& host : all.hosts)
        host.entries.clear();

    std::map<size_t, HostList> stated;
    for (const HostSource& source : command.host_sources) {
        if (source.is_file)
            stated[source.app].add_file(caller.absolute(source.text));
        else
            stated[source.app].add_list(source.text);
    }
    if (stated.empty())
        return all;

    Resources chosen = all;
    HostList together;
    for (const auto& [app, list] : stated) {
        for (Host host : list.hosts()) {
            const Host own = narrowed(all, host);
            chosen.stated_by_app[app].add(own);
            host.name = own.name;
            together.add(host);
        }
    }
    std::vector<Host> hosts;
    for (const Host& host : together.hosts())
        hosts.push_back(narrowed(all, host));
    keep_hosts(chosen, std::move(hosts));
    return chosen;
}

} // namespace jobshell
