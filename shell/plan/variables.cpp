#include "shell/plan/variables.hpp"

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
    set_all(job_variables_of(command, command.apps[app]));
    set_all(command.apps[app].app_variables);
    return edits;
}

} // namespace jobshell
