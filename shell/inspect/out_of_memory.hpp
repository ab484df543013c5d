#pragma once

#include <sys/resource.h>

#include <cstdint>
#include <optional>
#include <string>

namespace jobshell::inspect {

struct OutOfMemory {
    uint64_t peak_bytes = 0;  // of the task
    uint64_t limit_bytes = 0; // of its cgroup; 0 if it was the whole node that ran out

    // "ran out of memory (its peak was 1.9 GiB, and its cgroup may use 2.0 GiB)"
    std::string text() const;
};

// Tells the kernel's kills for lack of memory from other SIGKILLs, by the count that the memory
// cgroup keeps from Linux 4.13 on. Make it before the tasks start, which inherit the shell's
// cgroup.
class OutOfMemoryWatch {
public:
    // `root` is put before /proc and /sys.
    explicit OutOfMemoryWatch(const std::string& root = "");

    // Ask once about each task that ends. A wrapper passes its child's SIGKILL on as status 137.
    std::optional<OutOfMemory> explain(int status, int signal, const rusage& usage);

private:
    std::optional<uint64_t> count_kills() const;

    std::string top_;
    std::string folder_; // the shell's cgroup, or its nearest ancestor that counts kills
    bool is_version_1_ = false;
    uint64_t explained_kills_ = 0;
};

} // namespace jobshell::inspect
