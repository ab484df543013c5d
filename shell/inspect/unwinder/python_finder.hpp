#pragma once

#include "shell/inspect/unwinder/process.hpp"

namespace jobshell::inspect {

struct PythonInterpreter {
    std::string library;   // the name of the program or library that holds it
    uint64_t runtime = 0;  // the address of _PyRuntime
    int minor_version = 0; // 0 for any before 3.9
};

// Finds CPython by its dynamic symbols, which stripping leaves. Each file is searched once.
class PythonFinder {
public:
    std::optional<PythonInterpreter> find(Process& process);

private:
    using Offsets = std::map<std::string, uint64_t, std::less<>>; // of symbols, in their module

    std::map<std::pair<std::string, uint64_t>, Offsets> files_; // by path and size
};

} // namespace jobshell::inspect
