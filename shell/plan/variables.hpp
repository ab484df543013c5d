#pragma once

#include "shell/model/request.hpp"

namespace jobshell {

// What --env-remove, -x and -ax mean for one app, in the order in which they apply.
std::vector<Edit> user_edits(const JobSettings& settings, const AppRequest& app,
                             const Environment& callers);

// For TaskFacts::job_values. Some grow with the job, so the apps' edits name them and hold no copy.
Environment job_values(const JobPlan& job, std::optional<NodeId> node = std::nullopt);

// One line for each {{NAME}} in the job's variables and file names that will stay as it is, and one
// if an argument holds a template.
std::vector<std::string> template_warnings(const JobPlan& job);

// The app's program where its own search path has it; else argv[0].
std::string on_search_path(const App& app);

} // namespace jobshell
