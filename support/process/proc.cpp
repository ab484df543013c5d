#include "support/process/proc.hpp"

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

std::string name_of(pid_t pid) {
    const std::string line = file(pid, "comm");
    return line.substr(0, line.rfind('\n'));
}

namespace {

std::vector<pid_t> numbered_entries(const std::string& directory) {
    std::vector<pid_t> numbers;
    std::error_code gone;
    for (std::filesystem::directory_iterator entry(directory, gone), end; entry != end;
         entry.increment(gone))
        if (const auto number = parse_unsigned(entry->path().filename().c_str()))
            numbers.push_back(static_cast<pid_t>(*number));
    return numbers;
}

std::string thread_folder(pid_t thread) {
    return "task/" + std::to_string(thread) + "/";
}

// Each thread has its own list of children. Before Linux 3.19, orphans go to the thread that
// started their ancestor.
void add_children(pid_t pid, std::vector<pid_t>& children) {
    for (const pid_t thread : threads_of(pid))
        for (const std::string& word : split(file(pid, thread_folder(thread) + "children"), ' '))
            if (const auto child = parse_unsigned(word))
                children.push_back(static_cast<pid_t>(*child));
}

} // namespace

std::vector<pid_t> threads_of(pid_t pid) {
    return numbered_entries("/proc/" + std::to_string(pid) + "/task");
}

Stat::Stat(pid_t pid) {
    const std::string text = file(pid, "stat");
    if (const size_t name_end = text.rfind(") "); name_end != std::string::npos)
        fields_ = split(text.substr(name_end + 2), ' ');
}

uint64_t Stat::number(size_t field) const {
    return field - 3 < fields_.size() ? parse_unsigned(fields_[field - 3]).value_or(0) : 0;
}

// Every thread counts, since the first may end long before the others.
bool is_dying(pid_t pid) {
    const std::vector<pid_t> threads = threads_of(pid);
    return !threads.empty() && std::ranges::all_of(threads, [](pid_t thread) {
        constexpr uint64_t exiting_flag = 4;
        const Stat stat(thread);
        return stat.state() == 'X' || (stat.number(9) & exiting_flag) != 0;
    });
}

std::vector<pid_t> own_children() {
    std::vector<pid_t> children;
    add_children(getpid(), children);
    return children;
}

void for_each_in_family(pid_t pid, const std::function<void(pid_t)>& visit) {
    for (std::vector<pid_t> unvisited{pid}; !unvisited.empty();) {
        const pid_t next = unvisited.back();
        unvisited.pop_back();
        visit(next);
        add_children(next, unvisited);
    }
}

std::vector<pid_t> family_of(pid_t pid) {
    std::vector<pid_t> family;
    for_each_in_family(pid, [&](pid_t member) { family.push_back(member); });
    return family;
}

std::vector<pid_t> all_pids() {
    return numbered_entries("/proc");
}

bool has_any_variable(pid_t pid, const std::vector<std::string>& assignments) {
    const std::string environment = '\0' + file(pid, "environ");
    return std::ranges::any_of(assignments, [&](const std::string& assignment) {
        return environment.find('\0' + assignment + '\0') != std::string::npos;
    });
}

} // namespace jobshell::proc
