#include "shell/process/proc.hpp"

#include "support/error.hpp"
#include "support/fd.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <filesystem>

namespace jobshell::proc {

std::string file(pid_t pid, const std::string& name) {
    try {
        return read_file("/proc/" + std::to_string(pid) + "/" + name, size_t{64} << 20);
    } catch (const Error&) {
        return "";
    }
}

namespace {

// As names for file(), with their slash.
std::vector<std::string> thread_folders(pid_t pid) {
    std::vector<std::string> folders;
    std::error_code gone;
    for (std::filesystem::directory_iterator thread("/proc/" + std::to_string(pid) + "/task", gone),
         end;
         thread != end; thread.increment(gone))
        folders.push_back("task/" + thread->path().filename().string() + "/");
    return folders;
}

void add_children(pid_t pid, const std::string& thread, std::vector<pid_t>& children) {
    for (const std::string& word : split(file(pid, thread + "children"), ' '))
        if (const auto child = parse_unsigned(word))
            children.push_back(static_cast<pid_t>(*child));
}

} // namespace

// Every thread counts, since the first may end long before the others.
bool is_dying(pid_t pid) {
    constexpr size_t flags_field = 7; // after the name
    constexpr uint64_t exiting_flag = 4;
    const std::vector<std::string> threads = thread_folders(pid);
    for (const std::string& thread : threads) {
        const std::string stat = file(pid, thread + "stat");
        const std::vector<std::string> fields = split(stat.substr(stat.rfind(')') + 1), ' ');
        const bool is_exiting =
            fields.size() > flags_field &&
            (parse_unsigned(fields[flags_field]).value_or(0) & exiting_flag) != 0;
        if (!is_exiting && is_present("/proc/" + std::to_string(pid) + "/" + thread))
            return false;
    }
    return !threads.empty();
}

// Only those of the first thread, which is where orphans go.
std::vector<pid_t> own_children() {
    std::vector<pid_t> children;
    add_children(getpid(), "task/" + std::to_string(getpid()) + "/", children);
    return children;
}

void for_each_in_family(pid_t pid, const std::function<void(pid_t)>& visit) {
    for (std::vector<pid_t> unvisited{pid}; !unvisited.empty();) {
        const pid_t next = unvisited.back();
        unvisited.pop_back();
        visit(next);
        for (const std::string& thread : thread_folders(next))
            add_children(next, thread, unvisited);
    }
}

std::vector<pid_t> all_pids() {
    std::vector<pid_t> pids;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored))
        if (const auto pid = parse_unsigned(entry.path().filename().c_str()))
            pids.push_back(static_cast<pid_t>(*pid));
    return pids;
}

bool has_any_variable(pid_t pid, const std::vector<std::string>& assignments) {
    const std::string environment = '\0' + file(pid, "environ");
    return std::ranges::any_of(assignments, [&](const std::string& assignment) {
        return environment.find('\0' + assignment + '\0') != std::string::npos;
    });
}

} // namespace jobshell::proc
