#pragma once

#include "shell/model/caller.hpp"
#include "shell/model/request.hpp"

namespace jobshell {

// Resolves the job, has the pool with that socket run it, and stands in for it: the job gets this
// process's streams and signals, and ends if it dies. Returns the job's status.
int submit_to_pool(const std::string& socket_name, const std::vector<std::string>& command,
                   JobRequest request, Caller caller);

} // namespace jobshell
