#pragma once

// What /proc says about processes. One that has gone, or is another user's, reads as empty.

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

namespace jobshell::proc {

std::string file(pid_t pid, const std::string& name);
bool is_dying(pid_t pid);
std::vector<pid_t> own_children();
// The process and its descendants, parents first.
void for_each_in_family(pid_t pid, const std::function<void(pid_t)>& visit);
std::vector<pid_t> all_pids();
// Each is NAME=VALUE.
bool has_any_variable(pid_t pid, const std::vector<std::string>& assignments);

} // namespace jobshell::proc
