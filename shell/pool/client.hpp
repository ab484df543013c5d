#pragma once

#include "shell/control/protocol.hpp"

namespace jobshell {

// Has the pool with that socket run the job, and stands in for it: the job gets this process's
// streams and signals, and ends if it dies. Returns the job's status.
int submit_to_pool(const std::string& socket_name, const CommandLine& command,
                   control::Submit request);

} // namespace jobshell
