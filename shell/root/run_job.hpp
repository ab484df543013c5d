#pragma once

#include "shell/root/muster.hpp"

namespace jobshell {

// Is the root shell of a job, and returns its status. Under --join, the other shells run already
// and have been invited through `doorway`.
int run_job(Plan plan, std::optional<Doorway> doorway = std::nullopt);

} // namespace jobshell
