#pragma once

#include "shell/inspect/unwinder/python_finder.hpp"
#include "shell/inspect/unwinder/symbols.hpp"

namespace jobshell::inspect {

// Answers a request for stacks: those of a process's threads that are not idle.
class StackReader {
public:
    explicit StackReader(bool folds) : folds_(folds) {}

    Answer answer(const ProcessSnapshot& snapshot, Fd memory);

private:
    bool folds_;
    Symbols symbols_;
    PythonFinder python_finder_;
};

} // namespace jobshell::inspect
