#include "shell/inspect/core_file.hpp"

#include "shell/inspect/messages.hpp"
#include "shell/inspect/processes.hpp"
#include "support/process/proc.hpp"

#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

namespace jobshell::inspect {
namespace {

// What cannot be known beforehand, such as the time, becomes "*".
std::string expanded_pattern(std::string_view pattern, pid_t pid, const CrashNotice& notice) {
    utsname machine{};
    uname(&machine);
    const std::string program = link_target(pid, "exe");
    const std::map<char, std::string> values{{'%', "%"},
                                             {'p', std::to_string(notice.pid)},
                                             {'P', std::to_string(pid)},
                                             {'i', std::to_string(notice.thread)},
                                             {'s', std::to_string(notice.signal)},
                                             {'u', std::to_string(getuid())},
                                             {'g', std::to_string(getgid())},
                                             {'h', machine.nodename},
                                             {'e', proc::name_of(pid)},
                                             {'f', base_name(program)},
                                             {'E', replaced(program, "/", "!")}};
    std::string path;
    for (size_t at = 0; at < pattern.size(); ++at) {
        if (pattern[at] != '%') {
            path += pattern[at];
        } else if (++at < pattern.size()) {
            const auto value = values.find(pattern[at]);
            path += value != values.end() ? value->second : "*";
        }
    }
    return path;
}

} // namespace

std::string core_file_text(pid_t pid, const CrashNotice& notice, std::string pattern,
                           bool appends_pid) {
    rlimit limit{};
    if (prlimit(pid, RLIMIT_CORE, nullptr, &limit) != 0 || limit.rlim_cur == 0 || pattern.empty())
        return "";
    if (pattern.starts_with('|') || pattern.starts_with('@'))
        return "its core went to " + base_name(pattern.substr(1, pattern.find(' ') - 1)) +
               (pattern.find("systemd") != std::string::npos
                    ? "; see coredumpctl info " + std::to_string(pid)
                    : "");
    if (appends_pid && pattern.find("%p") == std::string::npos)
        pattern += ".%p";
    std::string path = expanded_pattern(pattern, pid, notice);
    if (!path.starts_with('/'))
        path = link_target(pid, "cwd") + "/" + path;
    const std::string folder = path.substr(0, path.rfind('/') + 1);
    if (access(("/proc/" + std::to_string(pid) + "/root" + folder).c_str(), W_OK) != 0)
        return "it left no core file, since it cannot write in " + folder;
    return "its core file is " + path;
}

} // namespace jobshell::inspect
