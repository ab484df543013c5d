#include "shell/inspect/memory.hpp"

#include "shell/inspect/processes.hpp"
#include "support/process/proc.hpp"

#include <fmt/core.h>

namespace jobshell::inspect {
namespace {

struct Resident {
    int64_t all = 0;
    int64_t anonymous = 0;
};

// The kernel keeps these as counters, so they are cheap to read.
Resident resident_of(pid_t pid) {
    const std::vector<std::string> pages = split(proc::file(pid, "statm"), ' ');
    const auto bytes = [&](size_t field) -> int64_t {
        return field < pages.size()
                   ? parse_unsigned(pages[field]).value_or(0) * sysconf(_SC_PAGESIZE)
                   : 0;
    };
    return {bytes(1), bytes(1) - bytes(2)};
}

// Each page is divided among the processes that share it. For this the kernel walks the page
// tables, which takes milliseconds for each GiB.
int64_t proportional_bytes(pid_t pid) {
    static const bool has_rollup = is_present("/proc/self/smaps_rollup"); // from Linux 4.14 on
    constexpr std::string_view label = "\nPss:";
    const std::string text = proc::file(pid, has_rollup ? "smaps_rollup" : "smaps");
    int64_t kibibytes = 0;
    for (size_t at = text.find(label); at != std::string::npos; at = text.find(label, at + 1))
        kibibytes += std::strtoll(&text[at + label.size()], nullptr, 10);
    // A setuid program's file is unreadable, so fall back to its resident size.
    return text.empty() ? resident_of(pid).all : kibibytes * 1024;
}

} // namespace

std::string bytes_text(uint64_t bytes) {
    const double mebibytes = static_cast<double>(bytes) / (1 << 20);
    if (mebibytes >= 1024)
        return fmt::format("{:.1f} GiB", mebibytes / 1024);
    return fmt::format("{:.{}f} MiB", mebibytes, mebibytes < 10 ? 1 : 0);
}

uint64_t family_memory_bytes(const std::vector<pid_t>& family) {
    int64_t largest = 0;
    int64_t sum = 0;
    for (const pid_t member : family) {
        largest = std::max(largest, resident_of(member).all);
        sum += family.size() > 1 ? proportional_bytes(member) : 0;
    }
    return std::max(largest, sum);
}

std::optional<uint64_t> MemoryMeter::read(const std::vector<pid_t>& family, bool may_walk_pages) {
    const auto count = [&](Resident& sum) {
        std::vector<pid_t> alive;
        for (const pid_t member : family) {
            const Resident resident = resident_of(member);
            sum = {sum.all + resident.all, sum.anonymous + resident.anonymous};
            if (resident.all > 0)
                alive.push_back(member);
        }
        return alive;
    };
    Resident now;
    const std::vector<pid_t> alive = count(now);
    // A copy-on-write fault changes no counter, so walk the page tables now and then anyway.
    const bool is_current = alive == walked_ && std::abs(now.all - resident_) <= resident_ / 50 &&
                            Clock::now() - walked_at_ < std::chrono::seconds(1);
    if (may_walk_pages && !is_current) {
        int64_t sum = 0;
        for (const pid_t member : alive)
            sum += proportional_bytes(member);
        // If a process ends during the walk, its share of pages moves to the others and is counted
        // twice.
        if (now = {}; count(now) != alive)
            return std::nullopt;
        walked_ = alive;
        walked_at_ = Clock::now();
        resident_ = now.all;
        beyond_anonymous_ = sum - now.anonymous;
    }
    if (alive != walked_)
        return std::nullopt;
    return std::max<int64_t>(now.anonymous + beyond_anonymous_, 0);
}

} // namespace jobshell::inspect
