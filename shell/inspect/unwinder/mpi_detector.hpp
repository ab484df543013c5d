#pragma once

#include "shell/inspect/unwinder/process.hpp"

namespace jobshell::inspect {

// Answers whether a thread is inside an MPI library, many times for each process. It reads no
// symbols, and keeps each process's unwinding tables from one sample to the next.
class MpiDetector {
public:
    Answer answer(const ProcessSnapshot& snapshot, Fd memory);

private:
    struct KnownProcess {
        pid_t pid = 0;
        std::unique_ptr<Process> process;
        uint64_t misses = 0; // samples with an address in no known module
    };

    std::map<Rank, KnownProcess> processes_;
};

} // namespace jobshell::inspect
