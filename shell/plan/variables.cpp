#include "shell/plan/variables.hpp"

#include "shell/plan/allocation.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <set>

namespace jobshell {

std::vector<Edit> user_edits(const JobSettings& settings, const AppRequest& app,
                             const Environment& callers) {
    std::vector<Edit> edits;
    const auto set_all = [&](const std::vector<Assignment>& assignments) {
        for (const auto& [name, stated, flag] : assignments)
            if (const auto value = stated ? stated : lookup(callers, name))
                edits.push_back({Edit::Action::set, name, *value, flag, stated.has_value()});
    };
    for (const std::string& glob : settings.removed_variables)
        edits.push_back({Edit::Action::remove, glob, "", "--env-remove"});
    if (app.inherits_nothing)
        edits.push_back({Edit::Action::remove, "*", "", "-envnone"});
    std::vector<Assignment> of_other_apps = settings.variables;
    for (const Assignment& own : app.job_variables)
        std::erase_if(of_other_apps,
                      [&](const Assignment& other) { return other.name == own.name; });
    set_all(app.job_variables);
    set_all(of_other_apps);
    set_all(app.app_variables);
    return edits;
}

Environment job_values(const JobPlan& job, std::optional<NodeId> node) {
    std::vector<std::string> first_ranks;
    std::vector<std::string> sizes;
    for (const App& app : job.apps) {
        first_ranks.push_back(std::to_string(app.first_rank));
        sizes.push_back(std::to_string(app.tasks));
    }
    Environment values = job.has_srun_variables ? srun_values(job, node) : Environment();
    values.insert({{"universe_size", std::to_string(job.universe_size)},
                   {"first_ranks", join(first_ranks, " ")},
                   {"app_sizes", join(sizes, " ")}});
    return values;
}

std::vector<std::string> template_warnings(const JobPlan& job) {
    std::set<std::string> unknown{unknown_template(job.stdio.output_template),
                                  unknown_template(job.stdio.error_template)};
    for (const App& app : job.apps)
        for (const Edit& edit : app.edits)
            if (edit.templated && !edit.built_in)
                unknown.insert(unknown_template(edit.value));
    unknown.erase("");
    std::vector<std::string> warnings;
    warnings.reserve(unknown.size());
    for (const std::string& text : unknown)
        warnings.push_back(fmt::format("{} is no template, so it stays as it is; there are {}",
                                       text, template_names));
    for (const App& app : job.apps) {
        if (const std::string name = known_template(join(app.argv, "\n")); !name.empty()) {
            warnings.push_back(fmt::format(
                "{} in an argument stays as it is; let a shell fill in a variable, as in sh -c "
                "'exec ./app out.$JOBSHELL_RANK', which -x NAME={} can set",
                name, name));
            break;
        }
    }
    return warnings;
}

std::string on_search_path(const App& app) {
    if (app.argv.at(0).find('/') == std::string::npos)
        for (const std::string& directory : split(app.search_path, ':'))
            if (std::string file = directory + "/" + app.argv[0]; access(file.c_str(), X_OK) == 0)
                return file;
    return app.argv[0];
}

} // namespace jobshell
