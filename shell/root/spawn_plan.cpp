#include "shell/root/spawn_plan.hpp"

#include <algorithm>
#include <filesystem>

namespace jobshell {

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

CommandLine command_for_spawn(CommandLine parents, const JobPlan& parent_plan,
                              const question::Spawn& spawn) {
    const SpawnRequest& request = spawn.request;
    const uint32_t parent_app = parent_plan.app_of(spawn.parent);
    const AppRequest model = parents.apps.at(parent_app);
    const std::filesystem::path directory = parent_plan.apps.at(parent_app).directory;
    std::vector<Assignment> job_variables;
    for (const AppRequest& app : parents.apps)
        job_variables.insert(job_variables.begin(), app.job_variables.begin(),
                             app.job_variables.end());
    job_variables.insert(job_variables.end(), model.job_variables.begin(),
                         model.job_variables.end());

    CommandLine command = std::move(parents);
    command.apps.clear();
    command.host_sources.clear();
    command.input = CommandLine::Input::none;
    command.report_file.clear();
    for (const SpawnRequest::App& asked : request.apps) {
        if (asked.argv.empty() || asked.tasks == 0)
            throw Error("a spawn needs a program and at least one task");
        if (!asked.hosts.empty())
            command.host_sources.push_back({false, asked.hosts, command.apps.size()});
        if (!asked.host_file.empty())
            command.host_sources.push_back(
                {true, directory / asked.host_file, command.apps.size()});
        AppRequest& app = command.apps.emplace_back();
        app.argv = asked.argv;
        app.tasks = asked.tasks;
        app.directory = asked.directory.empty() ? directory : directory / asked.directory;
        app.search_path = asked.path;
        app.prefix = model.prefix;
        app.job_variables = job_variables;
        app.app_variables = model.app_variables;
        for (const auto& [name, value] : asked.variables)
            app.app_variables.push_back({name, value, "the spawn"});
    }
    if (command.apps.empty())
        throw Error("a spawn needs a program and at least one task");
    apply_mapping(command, request.map_by, request.rank_by, request.bind_to);
    return command;
}

SpawnPlan plan_spawned_job(const CommandLine& command, const Caller& caller, const Resources& free,
                           const Resources& overfull) {
    try {
        CommandLine strict = command;
        strict.placement.oversubscribe = false;
        return {plan_job(strict, caller, free), true};
    } catch (const DoesNotFit&) {
        return {plan_job(command, caller, overfull), false};
    }
}

} // namespace jobshell
