#pragma once

#include "shell/inspect/unwinder/call.hpp"
#include "shell/inspect/unwinder/python_layout.hpp"

#include <sys/types.h>

#include <map>

namespace jobshell::inspect {

// Reads the frames of Python code from the memory of a CPython, which may be running. So any of it
// may be garbage, and every walk is bounded.
class PythonStacks {
public:
    // `runtime` is the address of _PyRuntime.
    PythonStacks(const PythonLayout& layout, uint64_t runtime, TaskMemory& memory);

    // Puts a thread's Python frames in place of the interpreter's frames that run them. `calls` are
    // outermost first, and `thread` is its id in the process's own PID namespace.
    void add_frames(pid_t thread, std::vector<Call>& calls);

private:
    // The frames that one call of the interpreter's loop runs, innermost first.
    using Run = std::vector<Call>;
    struct Code {
        Call call;
        std::string path;
        std::string line_table;
    };

    uint64_t word(uint64_t address) { return memory_.number_at(address).value_or(0); }
    pid_t id_of_thread(uint64_t state);
    std::optional<std::string> text_at(uint64_t object);
    const Code* code_at(uint64_t object);
    int64_t instruction_offset(uint64_t frame, uint64_t code);
    bool read_runs(uint64_t state, std::vector<Run>& runs);

    PythonLayout layout_;
    TaskMemory& memory_;
    std::multimap<pid_t, uint64_t> thread_states_; // one for each interpreter that it has entered
    std::map<uint64_t, Code> codes_;
};

} // namespace jobshell::inspect
