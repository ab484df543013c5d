#pragma once

#include "shell/cli/command_line.hpp"
#include "shell/plan/plan.hpp"

namespace jobshell {

// What --env-remove, -x and -ax mean for one app, in the order in which they apply.
std::vector<Edit> user_edits(const CommandLine& command, size_t app, const Environment& callers);

// One line for each {{NAME}} in the job's variables and file names that will stay as it is.
std::vector<std::string> template_warnings(const JobPlan& job);

// The app's program where its own search path has it; else argv[0].
std::string on_search_path(const App& app);

} // namespace jobshell
