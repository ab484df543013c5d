#pragma once

// Gives each rank what srun would give it.

#include "shell/model/resolved_job.hpp"

namespace jobshell {

// Gives the app its CPUs, and its GPUs unless the user's edits choose those.
void take_share(App& app, const TaskShare& share, const std::vector<Edit>& user_edits);

// The variables that srun would set for an app's tasks. The user's own edits come after them.
std::vector<Edit> srun_edits(const ResolvedJob& job, const App& app, const TaskShare& share);

// What the templates in those variables stand for. Without a node, those that differ are left out.
Environment srun_values(const JobPlan& job, std::optional<NodeId> node);

} // namespace jobshell
