#pragma once

#include "shell/inspect/unwinder/call.hpp"
#include "shell/inspect/unwinder/process.hpp"

namespace jobshell::inspect {

// Names addresses. A node's tasks mostly run the same files, so each is read once for them all.
class Symbols {
public:
    // Takes addresses innermost first. Returns calls outermost first, inlined ones included.
    std::vector<Call> calls_at(const std::shared_ptr<Process>& process,
                               const std::vector<uint64_t>& addresses);

private:
    struct File {
        std::shared_ptr<Process> first_user; // owns the module
        Dwfl_Module* module = nullptr;
        uint64_t start = 0;
        std::map<uint64_t, std::vector<Call>> calls; // by address there, innermost first
    };

    std::map<std::pair<std::string, uint64_t>, File> files_; // by path and size
};

} // namespace jobshell::inspect
