#pragma once

#include "shell/inspect/messages.hpp"

#include <elfutils/libdwfl.h>

#include <memory>

namespace jobshell::inspect {

// A process's program and libraries, as libdw sees them. It never stops the process.
class Process {
public:
    explicit Process(pid_t pid);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;

    // An address within each frame's current instruction, innermost first. Call it once.
    std::vector<uint64_t> unwind(const Snapshot& snapshot);

    Dwfl_Module* module_at(uint64_t address) const;
    const std::string& program() const { return program_; }
    bool has_fortran() const { return has_fortran_; }

private:
    static int find_elf(Dwfl_Module* module, void** process, const char* name, Dwarf_Addr base,
                        char** file_name, Elf** elf);

    pid_t pid_;
    std::string program_; // its path, as the name of a module
    bool has_fortran_ = false;
    std::unique_ptr<Dwfl, void (*)(Dwfl*)> dwfl_;
};

// By the name of its file: the C library and what belongs to it.
bool is_system_library(std::string_view name);

} // namespace jobshell::inspect
