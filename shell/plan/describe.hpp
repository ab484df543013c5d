#pragma once

#include "shell/model/request.hpp"

namespace jobshell {

// Lines for stderr: the plan's warnings, and under -v what was chosen and why.
std::string announcement(const Plan& plan, const JobRequest& request);

// For --dry-run. Both throw if this node's tasks cannot be placed.
std::string plan_as_text(const Plan& plan);
std::string plan_as_json(const Plan& plan);

} // namespace jobshell
