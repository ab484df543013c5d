#pragma once

#include "shell/inspect/messages.hpp"
#include "shell/inspect/unwinder/task_memory.hpp"

#include <elfutils/libdwfl.h>

#include <memory>

namespace jobshell::inspect {

// A process's program and libraries, as libdw sees them. It never stops the process.
class Process {
public:
    // A file that has code, from its first page to its last.
    struct Module {
        uint64_t start = 0;
        uint64_t end = 0;
        std::string path;
        bool has_code = false;
        bool is_mpi = false;
        Dwfl_Module* handle = nullptr;
    };

    Process(pid_t pid, Fd memory);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;

    // An address within each frame's current instruction, innermost first. With `ends_in_mpi`, the
    // last is the first that is in an MPI library, if any is.
    std::vector<uint64_t> unwind(const ThreadSnapshot& thread, bool ends_in_mpi = false);

    const std::vector<Module>& modules() const { return modules_; }
    const Module* module_at(uint64_t address) const;
    TaskMemory& memory() { return memory_; }
    const std::string& program() const { return program_; }
    bool has_fortran() const { return has_fortran_; }

private:
    static int find_elf(Dwfl_Module* module, void** process, const char* name, Dwarf_Addr base,
                        char** file_name, Elf** elf);
    static const Dwfl_Thread_Callbacks thread_callbacks;

    std::optional<uint64_t> stack_word(uint64_t address);
    uint64_t without_pointer_signature(uint64_t word) const;
    std::vector<uint64_t> walk();
    std::vector<uint64_t> walk_or_guess();
    bool is_whole(const std::vector<uint64_t>& addresses) const;
    void return_from_frameless_call();
    bool may_call(uint64_t call_end, uint64_t callee);                    // on x86-64
    std::vector<uint64_t> walk_from_link(uint64_t link, int& tries_left); // on the others
    void guess_missing_registers(std::vector<uint64_t>& addresses);

    pid_t pid_;
    TaskMemory memory_;
    std::string program_; // its path, as the name of a module
    std::vector<Module> modules_;
    bool has_fortran_ = false;
    std::unique_ptr<Dwfl, void (*)(Dwfl*)> dwfl_;
    bool is_attached_ = false;

    // Of the unwinding that is under way.
    ThreadSnapshot thread_;
    bool ends_in_mpi_ = false;
    struct {
        uint64_t program_counter = 0;
        std::map<uint32_t, uint64_t> registers;
    } start_; // the frame that libdw begins with
};

using UnwindingRule = std::unique_ptr<Dwarf_Frame, void (*)(void*)>;

// Null if the module has none for the address. Adding `bias` to the rule's addresses gives the
// process's.
UnwindingRule unwinding_rule(Dwfl_Module* module, uint64_t address, Dwarf_Addr& bias);

// By the name of its file: the C library and what belongs to it.
bool is_system_library(std::string_view name);

} // namespace jobshell::inspect
