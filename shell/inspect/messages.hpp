#pragma once

// Between a shell and its js-unwind. The shell writes a Request and then a Snapshot for each task
// to the unwinder's stdin, and reads an Answer for each from its stdout.

#include "shell/inspect/findings.hpp"
#include "support/text.hpp"

#include <optional>

namespace jobshell::inspect {

struct Request {
    bool folds = false;
    Duration time_limit{};

    static auto fields(auto& self) { return std::tie(self.folds, self.time_limit); }
};

// What it takes to unwind a thread after it has been let go.
struct Snapshot {
    Rank rank = 0;
    pid_t pid = 0;
    uint64_t program_counter = 0;
    uint64_t stack_pointer = 0;
    std::map<uint32_t, uint64_t> registers; // by DWARF's numbers
    std::string memory;                     // from a little below the stack pointer
    uint64_t memory_address = 0;
    std::string note;

    static auto fields(auto& self) {
        return std::tie(self.rank, self.pid, self.program_counter, self.stack_pointer,
                        self.registers, self.memory, self.memory_address, self.note);
    }
};

struct Answer {
    Rank rank = 0;
    Stack stack;
    std::string waits_in; // the MPI or C library call that the stack ends in, if any
    std::string note;
    std::optional<RankStatus> status; // sent ahead, in an Answer of its own

    static auto fields(auto& self) {
        return std::tie(self.rank, self.stack, self.waits_in, self.note, self.status);
    }
};

// By the name of its file. The list covers the Fortran bindings, Open MPI's parts and PMIx.
inline bool is_mpi_library(std::string_view name) {
    for (const char* start : {"libmpi.", "libmpi_", "libmpich", "libmpifort", "libmpicxx",
                              "libmpitrampoline", "libmpiwrapper", "libmpiprofilesupport",
                              "libopen-pal", "libopen-rte", "libpmi", "libjobshell-"})
        if (name.starts_with(start))
            return true;
    return false;
}

inline std::string base_name(std::string_view path) {
    return std::string(path.substr(path.rfind('/') + 1));
}

} // namespace jobshell::inspect
