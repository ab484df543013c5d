#pragma once

// What /proc says about processes. A process that has gone, or is another user's, reads as empty.

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

namespace jobshell::proc {

std::string file(pid_t pid, const std::string& name);
// As ps shows it.
std::string name_of(pid_t pid);
// /proc/PID/stat, of a process or a thread.
class Stat {
public:
    explicit Stat(pid_t pid);

    char state() const { return fields_.empty() ? 'X' : fields_[0][0]; }
    pid_t parent() const { return static_cast<pid_t>(number(4)); }
    // Fields are counted as in proc(5).
    uint64_t number(size_t field) const;

private:
    std::vector<std::string> fields_; // from the state on
};

bool is_dying(pid_t pid);
std::vector<pid_t> threads_of(pid_t pid);
std::vector<pid_t> own_children();
// The process and its descendants, parents first.
void for_each_in_family(pid_t pid, const std::function<void(pid_t)>& visit);
std::vector<pid_t> family_of(pid_t pid);
std::vector<pid_t> all_pids();
// Each is NAME=VALUE.
bool has_any_variable(pid_t pid, const std::vector<std::string>& assignments);

} // namespace jobshell::proc
