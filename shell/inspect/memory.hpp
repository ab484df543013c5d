#pragma once

// The memory of a task's processes together, in which a page that they share counts once.
// Reading it can block.

#include "support/event_loop.hpp"

namespace jobshell::inspect {

// Never less than the resident size of the largest process.
uint64_t family_memory_bytes(const std::vector<pid_t>& family);

// For reading one task's memory often. Between walks of the page tables, which are slow, it follows
// the kernel's counters.
class MemoryMeter {
public:
    // Nothing if the processes have changed and could not be walked.
    std::optional<uint64_t> read(const std::vector<pid_t>& family, bool may_walk_pages);

private:
    // As of the last walk.
    std::vector<pid_t> walked_;
    Clock::time_point walked_at_;
    int64_t resident_ = 0;
    int64_t beyond_anonymous_ = 0;
};

// "1.9 GiB"
std::string bytes_text(uint64_t bytes);

} // namespace jobshell::inspect
