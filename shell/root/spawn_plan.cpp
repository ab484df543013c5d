#include "shell/root/spawn_plan.hpp"

#include "shell/plan/binding_rules.hpp"
#include "shell/plan/stated_hosts.hpp"

#include <algorithm>
#include <filesystem>

namespace jobshell {
namespace {

// Open MPI passes its own variables on to a child. Those that jobshell filled in for the parent,
// such as its folder in shared memory, are wrong for any other task.
bool describes_task(const App& app, const std::string& variable) {
    return std::ranges::any_of(
        app.edits, [&](const Edit& edit) { return edit.built_in && edit.name == variable; });
}

} // namespace

std::string spawned_programs(const SpawnRequest& request) {
    std::vector<std::string> names;
    names.reserve(request.apps.size());
    for (const SpawnRequest::App& app : request.apps)
        names.push_back(app.argv.empty() ? "nothing" : printable(app.argv[0]));
    return join(names, " and ");
}

bool expects_mpi_program(const SpawnRequest& request) {
    return request.preput.contains("PARENT_ROOT_PORT_NAME") ||
           std::ranges::any_of(request.apps, [](const SpawnRequest::App& app) {
               return !lookup(app.variables, "OMPI_PARENT_PORT").value_or("").empty();
           });
}

JobRequest request_for_spawn(const ResolvedJob& parent, const question::Spawn& spawn) {
    const SpawnRequest& asked = spawn.request;
    const uint32_t index = parent.plan.app_of(spawn.parent);
    const App& parents_app = parent.plan.apps.at(index);
    const AppRequest& model = parent.request.apps.at(index);
    const std::filesystem::path directory = parents_app.directory;

    JobRequest job{.settings = parent.request.settings, .input = JobRequest::Input::none};
    job.placement.oversubscribe = parent.request.placement.oversubscribe;
    job.mapping.prefers_one_host = false;
    for (const SpawnRequest::App& child : asked.apps) {
        if (!child.hosts.empty())
            job.hosts.sources.push_back({false, child.hosts, job.apps.size()});
        if (!child.host_file.empty())
            job.hosts.sources.push_back({true, directory / child.host_file, job.apps.size()});
        AppRequest& app = job.apps.emplace_back();
        app.argv = child.argv;
        app.tasks = child.tasks;
        app.directory = child.directory.empty() ? directory : directory / child.directory;
        app.search_path = child.path;
        app.prefix = model.prefix.empty() ? parent.request.apps[0].prefix : model.prefix;
        app.job_variables = model.job_variables;
        app.app_variables = model.app_variables;
        for (const auto& [name, value] : child.variables)
            if (!describes_task(parents_app, name))
                app.app_variables.push_back({name, value, "the spawn"});
    }
    const auto is_empty = [](const AppRequest& app) { return app.argv.empty() || app.tasks == 0U; };
    if (job.apps.empty() || std::ranges::any_of(job.apps, is_empty))
        throw Error("a spawn needs a program and at least one task");

    StatedPolicies stated;
    if (!asked.map_by.empty())
        policies::map_by({{"--map-by", asked.map_by}, job, stated});
    if (!asked.rank_by.empty())
        policies::rank_by({{"--rank-by", asked.rank_by}, job, stated});
    if (!asked.bind_to.empty())
        policies::bind_to({{"--bind-to", asked.bind_to}, job, stated});
    settle_binding(job, stated);
    return job;
}

std::vector<Host> hosts_beyond(const Resources& whole, const JobRequest& request) {
    const HostIndex known(names_of(whole.hosts));
    std::vector<Host> hosts = combined(read_sources(request.hosts.sources)).hosts();
    std::erase_if(hosts, [&](const Host& host) {
        return find_stated_host(whole, known, host.name).has_value();
    });
    return hosts;
}

} // namespace jobshell
