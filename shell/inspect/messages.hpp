#pragma once

// The messages between a shell and its js-unwind. The shell writes an UnwindRequest and then
// ProcessSnapshots to the unwinder's stdin, and reads an Answer for each from its stdout. Before
// each ProcessSnapshot comes one byte that carries the process's /proc/PID/mem, which under Yama
// only the shell may open.

#include "shell/inspect/findings.hpp"
#include "support/text.hpp"

#include <optional>

namespace jobshell::inspect {

struct UnwindRequest {
    enum class Wants : uint8_t { folded_stacks, whole_stacks, is_in_mpi };

    Wants wants{};
    std::optional<Duration> time_limit;
};

// What it takes to unwind a thread after it has been released.
struct ThreadSnapshot {
    pid_t id = 0;
    pid_t inner_id = 0; // in the process's own PID namespace
    std::string name;
    uint8_t state = 'R'; // the letter that ps shows
    uint64_t program_counter = 0;
    uint64_t stack_pointer = 0;
    std::map<uint32_t, uint64_t> registers; // by DWARF's numbers
    std::string stack;                      // from a little below the stack pointer
    uint64_t stack_address = 0;
    // The thread may be in a signal handler, whose frames are of no use.
    bool reraises_fault = false;
    std::string note;
};

struct ProcessSnapshot {
    Rank rank = 0;
    pid_t pid = 0;
    bool is_main = true;                 // the rank's main process, which is sent after its others
    std::vector<ThreadSnapshot> threads; // the main thread first
};

struct Answer {
    Rank rank = 0;
    bool completes_rank = false;
    std::vector<Stack> stacks;
    std::string waits_in; // the MPI or C library call that the main thread is in, if any
    bool is_in_mpi = false;
    std::vector<std::string> notes;
    std::optional<RankStatus> status; // sent ahead, in an Answer of its own
};

inline bool starts_with_any(std::string_view text, std::initializer_list<const char*> prefixes) {
    return std::ranges::any_of(prefixes,
                               [&](const char* start) { return text.starts_with(start); });
}

inline std::string base_name(std::string_view path) {
    return std::string(path.substr(path.rfind('/') + 1));
}

// The list covers the bindings for Fortran and Python, Open MPI's parts and PMIx.
inline bool is_mpi_library(std::string_view path) {
    return path.find("/mpi4py/MPI.") != std::string_view::npos ||
           starts_with_any(base_name(path),
                           {"libmpi.", "libmpi_", "libmpich", "libmpifort", "libmpicxx",
                            "libmpitrampoline", "libmpiwrapper", "libmpiprofilesupport",
                            "libopen_mpi", "libopen-pal", "libopen-rte", "libpmi", "libjobshell-"});
}

} // namespace jobshell::inspect
