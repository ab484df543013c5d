#pragma once

#include "support/fd.hpp"

#include <atomic>
#include <set>
#include <span>

namespace jobshell {

// Sees to it that a shell leaves nothing behind. It forks a small process that sleeps until the
// shell is gone and then, if the shell was killed, ends its processes and removes its files.
class Guardian {
public:
    enum class Ward : uint8_t {
        task,
        starter, // is given time to end by itself, as its remote shells need it to clean up
    };

    // Make it before any thread. `task_mark` is a NAME=VALUE that only the tasks and their
    // descendants have, by which those that left their process group are found.
    Guardian(size_t most_wards, const std::string& task_mark);
    ~Guardian();
    Guardian(const Guardian&) = delete;
    Guardian& operator=(const Guardian&) = delete;

    // Returns a number for release(), to be called once the process has been reaped.
    size_t guard(pid_t group_leader, Ward kind);
    void release(size_t ward) { wards_[ward] = 0; }

    // A path that ends in a slash is a directory, to be removed with all that is in it.
    void remove_at_end(const std::string& path);
    void remove_files();

    // Whether a process is the guardian of some shell, such as one that a task ran.
    static bool is_guardian(pid_t pid);

private:
    std::span<std::atomic<pid_t>> wards_; // shared with the guardian; starters are negative
    size_t used_wards_ = 0;
    std::set<std::string> paths_;
    Fd lifeline_;
    pid_t pid_ = 0;
};

} // namespace jobshell
