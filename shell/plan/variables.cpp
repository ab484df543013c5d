#include "shell/plan/variables.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <set>

namespace jobshell {
namespace {

// An app's own -x wins. For other names it takes the value of the first segment that gives one.
std::vector<Assignment> job_variables_of(const CommandLine& command, const AppRequest& app) {
    std::vector<Assignment> assignments;
    std::set<std::string> settled;
    const auto take_from = [&](const AppRequest& segment) {
        for (const Assignment& assignment : segment.job_variables)
            if (!settled.contains(assignment.name))
                assignments.push_back(assignment);
        for (const Assignment& assignment : segment.job_variables)
            settled.insert(assignment.name);
    };
    take_from(app);
    for (const AppRequest& segment : command.apps)
        take_from(segment);
    return assignments;
}

} // namespace

std::vector<Edit> user_edits(const CommandLine& command, size_t app, const Environment& callers) {
    std::vector<Edit> edits;
    const auto set_all = [&](const std::vector<Assignment>& assignments) {
        for (const auto& [name, stated, flag] : assignments)
            if (const auto value = stated ? stated : lookup(callers, name))
                edits.push_back({Edit::Action::set, name, *value, flag, stated.has_value()});
    };
    for (const std::string& glob : command.removed_variables)
        edits.push_back({Edit::Action::remove, glob, "", "--env-remove"});
    if (command.apps[app].inherits_nothing)
        edits.push_back({Edit::Action::remove, "*", "", "-envnone"});
    set_all(job_variables_of(command, command.apps[app]));
    set_all(command.apps[app].app_variables);
    return edits;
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
