#include "shell/plan/host_facts.hpp"

#include "shell/placement/hardware.hpp"
#include "shell/placement/placement.hpp"
#include "shell/placement/rank_layout.hpp"
#include "shell/plan/binding_rules.hpp"
#include "shell/plan/rank_files.hpp"
#include "shell/plan/resources.hpp"
#include "shell/plan/stated_hosts.hpp"
#include "support/host_ranges.hpp"

#include <fmt/core.h>

namespace jobshell {
namespace {

class HostNames {
public:
    explicit HostNames(const Resources& resources)
        : resources_(resources), index_(names_of(resources.hosts)) {}

    // As the Resources spell it.
    std::optional<std::string> find(const std::string& name) const {
        const auto index = find_stated_host(resources_, index_, name);
        return index ? std::optional(resources_.hosts[*index].name) : std::nullopt;
    }

private:
    const Resources& resources_;
    HostIndex index_;
};

HostsByApp stated_among(const Resources& shared, const ResolvedJob& job) {
    const HostNames names(shared);
    HostsByApp stated = read_sources(absolute_sources(job.request.hosts, job.caller));
    rename_hosts(stated, [&](const std::string& name) {
        if (const auto known = names.find(name))
            return *known;
        throw Error(fmt::format("{} is not among the hosts of {}", name, shared.origin));
    });
    return stated;
}

// Hosts excluded by position are counted among `hosts`. A name that is not in `whole` is dropped.
std::vector<std::string> excluded_names(const JobSettings& settings, const std::vector<Host>& hosts,
                                        const HostNames& whole) {
    std::vector<std::string> excluded;
    const auto exclude = [&](const std::string& name) {
        if (const auto known = whole.find(name))
            excluded.push_back(*known);
    };
    if (settings.excludes_this_machine)
        exclude(machine_name());
    for (const std::string& list : settings.excluded_hosts) {
        if (list.find_first_not_of("0123456789,-") != std::string::npos)
            std::ranges::for_each(expand_ranges(list), exclude);
        else
            for (const uint32_t place : parse_indexes(list))
                if (place > 0 && place <= hosts.size())
                    excluded.push_back(hosts[place - 1].name);
    }
    return excluded;
}

// srun's -x leaves hosts out, and mpirun's passes on a variable.
void refuse_hosts_as_variables(const ResolvedJob& job, const Resources& whole) {
    for (const Assignment& variable : job.request.settings.variables) {
        const std::string& name = variable.name;
        if (variable.value || variable.origin != "-x" || job.caller.environment.contains(name))
            continue;
        if (name.find_first_of(",[") != std::string::npos ||
            std::ranges::count(whole.hosts, name, &Host::name) > 0)
            throw Error(fmt::format("-x passes on a variable, but {0} names a host; --exclude {0} "
                                    "leaves it out, as srun's -x does",
                                    printable(name)));
    }
}

TypicalHost like_this_machine(const ResolvedJob& job) {
    const JobRequest& request = job.request;
    const bool counts_gpus = request.placement.gpus_per_set > 0 && !request.mapping.sets.per_host;
    Topology topology(counts_gpus);
    const Hardware hardware(topology.get());
    TypicalHost host;
    for (auto level = 0; level <= static_cast<int>(Level::node); ++level)
        host.object_counts.push_back(hardware.parts(static_cast<Level>(level)).size());
    if (counts_gpus)
        host.gpus = count_node(topology, job.caller.environment).gpus;
    if (request.mapping.distribution.order == Distribution::Order::by_object) {
        const PlacementRequest levels = with_default_levels(request, max_job_ranks);
        for (const CpuSet& object : hardware.parts(levels.map_by))
            host.ranking_objects.push_back(hardware.touched(object, levels.rank_by));
    }
    return host;
}

} // namespace

void add_host_facts(ResolvedJob& job, const Resources& whole) {
    JobRequest& request = job.request;
    const HostNames names(whole);
    refuse_hosts_as_variables(job, whole);
    if (whole.is_shared)
        job.stated_hosts = stated_among(whole, job);
    const std::vector<Host> hosts =
        whole.is_shared ? chosen_among(whole, job.stated_hosts).hosts : whole.hosts;

    if (!request.explicit_sets.path.empty())
        place_explicit_sets(request, hosts.size());
    for (RankHost& host : request.mapping.rank_hosts)
        if (!host.name.empty())
            host.name = names.find(host.name).value_or(host.name);
    request.settings.excluded_hosts = excluded_names(request.settings, hosts, names);
    for (const Host& host : hosts)
        if (request.binding.takes_hosts_binding && !host.binding.empty())
            job.host_bindings[host.binding] = placement_of(host, request.placement);
    if (depends_on_hardware(request, whole)) {
        job.typical_host = like_this_machine(job);
        job.typical_host.name = names.find(machine_name()).value_or("");
    }
}

} // namespace jobshell
