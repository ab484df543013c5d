#include "shell/process/guardian.hpp"

#include "shell/process/proc.hpp"
#include "support/error.hpp"
#include "support/libc.hpp"
#include "support/text.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <thread>

namespace jobshell {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Wards = std::span<std::atomic<pid_t>>;

// Without "jobshell" in it, so that killing jobshell by name spares the guardian.
const std::string process_name = "js-guardian";

void make_writable(const fs::path& directory) {
    std::error_code ignored;
    fs::permissions(directory, fs::perms::owner_all, fs::perm_options::add, ignored);
    for (fs::directory_iterator entry(directory, ignored), end; entry != end;
         entry.increment(ignored))
        if (fs::is_directory(entry->symlink_status(ignored)))
            make_writable(entry->path());
}

void remove_path(std::string path) {
    if (!path.ends_with('/')) {
        unlink(path.c_str());
        return;
    }
    path.erase(path.find_last_not_of('/') + 1); // or a link would be followed
    std::error_code error;
    if (rmdir(path.c_str()) != 0)
        fs::remove_all(path, error);
    if (error) {
        make_writable(path);
        fs::remove_all(path, error);
    }
}

// The guardian is not the parent of what it waits for, so it has to poll.
template <class Condition>
void wait_a_while_for(Condition is_met) {
    for (int attempt = 0; attempt < 300 && !is_met(); ++attempt)
        std::this_thread::sleep_for(10ms);
}

void end_tasks(Wards wards, const std::string& mark) {
    for (const pid_t ward : wards)
        if (ward > 0)
            kill(-ward, SIGKILL);
    wait_a_while_for([&] {
        std::vector<pid_t> marked = proc::with_variable(mark);
        std::erase_if(marked, Guardian::is_guardian);
        for (const pid_t pid : marked)
            kill(pid, SIGKILL);
        return marked.empty();
    });
}

void end_starters(Wards wards) {
    const auto runs = [](pid_t ward) { return ward < 0 && !proc::file(-ward, "cmdline").empty(); };
    wait_a_while_for([&] { return std::none_of(wards.begin(), wards.end(), runs); });
    for (const pid_t ward : wards)
        if (runs(ward))
            kill(ward, SIGKILL);
}

// It keeps stdout and stderr, so whoever reads them to their end finds everything cleaned up.
[[noreturn]] void stand_guard(int lifeline, Wards wards, const std::string& mark) {
    setsid();
    prctl(PR_SET_NAME, process_name.c_str());
    dup2(lifeline, STDIN_FILENO);
    libc::close_from(STDERR_FILENO + 1);

    std::string paths;
    std::array<char, 4096> block{};
    for (ssize_t count = 0; (count = read(STDIN_FILENO, block.data(), block.size())) > 0;)
        paths.append(block.data(), count);
    paths.erase(paths.rfind('\0') + 1); // half a path would name something else
    end_tasks(wards, mark);
    for (const std::string& path : split(paths, '\0'))
        remove_path(path);
    end_starters(wards);
    _exit(0);
}

} // namespace

Guardian::Guardian(size_t most_wards, const std::string& task_mark) {
    void* memory = mmap(nullptr, (most_wards + 1) * sizeof(pid_t), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        throw system_error("cannot map memory");
    wards_ = {static_cast<std::atomic<pid_t>*>(memory), most_wards + 1};
    Pipe pipe = make_pipe();
    pid_ = checked(fork(), "cannot start a process");
    if (pid_ == 0)
        stand_guard(pipe.read_end.get(), wards_, task_mark);
    lifeline_ = std::move(pipe.write_end);
}

Guardian::~Guardian() {
    remove_files();
    if (waitpid(pid_, nullptr, WNOHANG) == 0) { // else the pid may be another's by now
        kill(pid_, SIGKILL);
        waitpid(pid_, nullptr, 0);
    }
    munmap(wards_.data(), wards_.size_bytes());
}

size_t Guardian::guard(pid_t group_leader, Ward kind) {
    wards_[used_wards_] = kind == Ward::task ? group_leader : -group_leader;
    return used_wards_++;
}

void Guardian::remove_at_end(const std::string& path) {
    if (path.find('\0') == std::string::npos && paths_.insert(path).second)
        write_all(lifeline_.get(), path + '\0');
}

void Guardian::remove_files() {
    for (const std::string& path : std::exchange(paths_, {}))
        remove_path(path);
}

bool Guardian::is_guardian(pid_t pid) {
    return proc::file(pid, "comm") == process_name + "\n";
}

} // namespace jobshell
