#include "harness/machine.hpp"

#include "support/error.hpp"
#include "support/text.hpp"

#include <sched.h>
#include <sys/mount.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <utility>

namespace jobshell::test {
namespace {

std::string proc_path(pid_t pid, const std::string& name) {
    return "/proc/" + std::to_string(pid) + "/" + name;
}

// Lets an ordinary user mount, under the same ids.
void enter_user_namespace() {
    const std::string user = std::to_string(getuid());
    const std::string group = std::to_string(getgid());
    checked(unshare(CLONE_NEWUSER), "cannot make a user namespace");
    std::ofstream("/proc/self/setgroups") << "deny";
    std::ofstream("/proc/self/uid_map") << user + " " + user + " 1";
    std::ofstream("/proc/self/gid_map") << group + " " + group + " 1";
}

} // namespace

std::string host_name() {
    utsname names{};
    uname(&names);
    return names.nodename;
}

bool in_cluster() {
    return host_name() == "head" &&
           proc_file(1, "cmdline").find("cluster/run") != std::string::npos;
}

std::vector<pid_t> all_pids() {
    std::vector<pid_t> pids;
    for (const auto& entry : std::filesystem::directory_iterator("/proc"))
        if (const auto pid = parse_unsigned(entry.path().filename().string()))
            pids.push_back(static_cast<pid_t>(*pid));
    return pids;
}

std::string proc_file(pid_t pid, const std::string& name) {
    std::ostringstream text;
    text << std::ifstream(proc_path(pid, name)).rdbuf();
    return text.str();
}

std::string proc_link(pid_t pid, const std::string& name) {
    std::error_code gone;
    return std::filesystem::read_symlink(proc_path(pid, name), gone);
}

std::string proc_status(pid_t pid, const std::string& field) {
    for (const std::string& line : split(proc_file(pid, "status"), '\n'))
        if (line.starts_with(field + ":"))
            return line.substr(line.find_first_not_of(" \t", field.size() + 1));
    return "";
}

void isolate_shared_memory() {
    static bool isolated = false;
    if (std::exchange(isolated, true))
        return;
    if (getuid() != 0)
        enter_user_namespace();
    checked(unshare(CLONE_NEWNS), "cannot make a mount namespace");
    checked(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr), "cannot detach the mounts");
    checked(mount("tmpfs", "/dev/shm", "tmpfs", 0, nullptr), "cannot mount /dev/shm");
}

std::vector<std::string> shared_memory_directories() {
    std::vector<std::string> directories{"/dev/shm"};
    if (!in_cluster())
        return directories;
    std::set<std::string> nodes;
    for (const pid_t pid : all_pids())
        if (proc_status(pid, "Name") == "slurmd" && nodes.insert(proc_link(pid, "ns/mnt")).second)
            directories.push_back(proc_path(pid, "root/dev/shm"));
    return directories;
}

} // namespace jobshell::test
