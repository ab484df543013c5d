#pragma once

// The root's side of --ps and --stacks.

#include "shell/root/control/server.hpp"
#include "shell/root/root.hpp"

namespace jobshell::control {

// "64 ranks of ./app"
std::string job_summary(const JobPlan& plan);

// Asks the nodes about the job that the request names, or else all of the root's, and replies.
// `own_id` is that of the root's first job, or of its pool.
void serve_inspection(Root& root, const std::string& own_id, const Inspect& request,
                      const std::shared_ptr<Client>& client);

} // namespace jobshell::control
