#include "shell/plan/stated_hosts.hpp"

#include "shell/hosts/names.hpp"
#include "shell/schedulers/starter.hpp"
#include "support/error.hpp"
#include "support/host_ranges.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jobshell {
namespace {

std::optional<std::string> first_set(const Environment& environment,
                                     std::initializer_list<const char*> names) {
    for (const char* name : names)
        if (!lookup(environment, name).value_or("").empty())
            return name;
    return std::nullopt;
}

} // namespace

void rename_hosts(HostsByApp& by_app,
                  const std::function<std::string(const std::string&)>& name_of) {
    for (auto& [app, list] : by_app) {
        HostList renamed;
        for (Host host : list.hosts()) {
            host.name = name_of(host.name);
            renamed.add(host);
        }
        list = std::move(renamed);
    }
}

HostsByApp read_sources(const std::vector<HostSource>& sources) {
    HostsByApp by_app;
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

HostsByApp select_from_files(std::vector<HostSource> sources) {
    const auto lists =
        std::stable_partition(sources.begin(), sources.end(), std::mem_fn(&HostSource::is_file));
    HostsByApp by_app = read_sources({sources.begin(), lists});
    if (by_app.empty())
        return read_sources(sources);
    const HostList in_files = combined(by_app);
    const HostIndex index(in_files.names());
    for (const auto& [app, list] : read_sources({lists, sources.end()})) {
        HostList& selected = by_app[app] = {};
        for (Host host : list.hosts()) {
            auto found = index.find(host.name);
            if (!found && is_local_alias(host.name))
                found = index.find(machine_name());
            if (!found)
                throw Error(fmt::format("-host names {}, which is not in the host file ({})",
                                        host.name, printable(compress_ranges(in_files.names()))));
            const Host& in_file = in_files.hosts()[*found];
            host.name = in_file.name;
            host.user = host.user.empty() ? in_file.user : host.user;
            host.port = host.port == 0 ? in_file.port : host.port;
            selected.add(host);
        }
    }
    return by_app;
}

std::optional<std::string> default_host_file(const HostChoice& choice,
                                             const Environment& environment, bool in_allocation) {
    if (const auto name = first_set(environment, {"I_MPI_HYDRA_HOST_FILE", "HYDRA_HOST_FILE"});
        name && choice.default_file.empty())
        return environment.at(*name);
    std::string path = choice.default_file;
    if (const auto name = first_set(
            environment, {"OMPI_MCA_orte_default_hostfile", "PRTE_MCA_prte_default_hostfile"});
        name && path.empty())
        path = environment.at(*name);
    if (in_allocation || path.empty() || path == "none")
        return std::nullopt;
    bool names_a_host = false;
    for_each_host_line(path, [&](std::string_view) { names_a_host = true; });
    return names_a_host ? std::optional(path) : std::nullopt;
}

std::optional<std::string> merge_own_names(HostsByApp& by_app, const Environment& environment) {
    const auto names = combined(by_app).names();
    auto named = find_host(names, own_host_name(environment));
    named = named ? named : find_host(names, machine_name());
    const std::string usual_name = named ? names[*named] : machine_name();

    std::optional<std::string> own_name = named ? std::optional(usual_name) : std::nullopt;
    std::optional<OwnNames> by_address;
    rename_hosts(by_app, [&](const std::string& name) {
        if (is_local_alias(name) || find_host({usual_name}, name))
            return *(own_name = own_name.value_or(usual_name));
        if (!by_address)
            by_address.emplace();
        return by_address->contains(name) ? *(own_name = own_name.value_or(name)) : name;
    });
    return own_name;
}

std::optional<size_t> find_stated_host(const Resources& resources, const HostIndex& index,
                                       const std::string& name) {
    if (const auto found = index.find(name))
        return found;
    if (!is_local_alias(name) && !find_host({machine_name()}, name))
        return std::nullopt;
    return resources.this_machine ? resources.this_machine : index.find(machine_name());
}

} // namespace jobshell
