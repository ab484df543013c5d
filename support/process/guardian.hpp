#pragma once

#include "support/fd.hpp"
#include "support/process/removal.hpp"

#include <atomic>
#include <span>
#include <vector>

namespace jobshell {

// Makes sure that a shell leaves nothing behind. It forks a small process that sleeps until the
// shell is gone and then, if the shell was killed, ends its processes and removes its files.
class Guardian {
public:
    enum class Role : uint8_t {
        task,
        starter, // gets time to exit by itself, as its remote shells need it to clean up
    };

    // Make it before any thread.
    Guardian();
    ~Guardian(); // removes the files that are still tracked
    Guardian(const Guardian&) = delete;
    Guardian& operator=(const Guardian&) = delete;

    // Returns a slot for release(), to be called once the process has been reaped.
    size_t guard(pid_t group_leader, Role role);
    void release(size_t slot);

    void track(const std::set<Leftover>& leftovers);
    // Call this once the leftovers have been removed.
    void forget(const std::set<Leftover>& leftovers);

    // Whether a process is the guardian of some shell, such as one that a task ran.
    static bool is_guardian(pid_t pid);

private:
    void send_records(const std::string& records);

    // Shared with the guardian: the number of slots in use, then the pids. Starters are negative.
    std::span<std::atomic<pid_t>> slots_;
    std::vector<size_t> free_slots_;
    std::set<Leftover> tracked_;
    Fd lifeline_;
    pid_t pid_ = 0;
};

} // namespace jobshell
