#include "shell/process/proc.hpp"

#include "support/error.hpp"
#include "support/fd.hpp"
#include "support/text.hpp"

#include <filesystem>

namespace jobshell::proc {

std::string file(pid_t pid, const std::string& name) {
    try {
        return read_file("/proc/" + std::to_string(pid) + "/" + name, size_t{64} << 20);
    } catch (const Error&) {
        return "";
    }
}

// Every thread counts, since the first may end long before the others.
bool is_dying(pid_t pid) {
    constexpr size_t flags_field = 7; // after the name
    constexpr uint64_t exiting_flag = 4;
    std::error_code ignored;
    for (const auto& thread :
         std::filesystem::directory_iterator("/proc/" + std::to_string(pid) + "/task", ignored)) {
        const std::string stat = file(pid, "task/" + thread.path().filename().string() + "/stat");
        const std::vector<std::string> fields = split(stat.substr(stat.rfind(')') + 1), ' ');
        const bool is_exiting =
            fields.size() > flags_field &&
            (parse_unsigned(fields[flags_field]).value_or(0) & exiting_flag) != 0;
        if (!is_exiting && access(thread.path().c_str(), F_OK) == 0)
            return false;
    }
    return !ignored;
}

// Orphans go to the first thread, which also starts every child.
std::vector<pid_t> own_children() {
    std::vector<pid_t> pids;
    const pid_t self = getpid();
    for (const auto& word : split(file(self, "task/" + std::to_string(self) + "/children"), ' '))
        if (const auto pid = parse_unsigned(word))
            pids.push_back(static_cast<pid_t>(*pid));
    return pids;
}

std::vector<pid_t> with_variable(const std::string& assignment) {
    const std::string whole = '\0' + assignment + '\0';
    std::vector<pid_t> pids;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
        const auto pid =
            static_cast<pid_t>(parse_unsigned(entry.path().filename().c_str()).value_or(0));
        if (pid != 0 && ('\0' + file(pid, "environ")).find(whole) != std::string::npos)
            pids.push_back(pid);
    }
    return pids;
}

} // namespace jobshell::proc
