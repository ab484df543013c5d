#pragma once

// Where each version of CPython keeps what a stack is made of. All are for 64-bit processors.

#include "shell/inspect/unwinder/task_memory.hpp"

namespace jobshell::inspect {

constexpr int oldest_python = 9; // the minor versions of Python 3 that have a layout
constexpr int newest_python = 15;

// Offsets of members, in bytes.
struct PythonLayout {
    // _PyRuntimeState and PyInterpreterState
    uint64_t first_interpreter = 0, next_interpreter = 0, first_thread = 0;
    // PyThreadState. Before 3.11 the id is a pthread_t.
    uint64_t next_thread = 0, thread_id = 0, current_frame = 0;
    // A frame. `owner` tells where the C stack enters the interpreter; in 3.11 it is is_entry.
    uint64_t caller = 0, code = 0, instruction = 0, owner = 0;
    // PyCodeObject
    uint64_t file_name = 0, name = 0, line_table = 0, first_line = 0, bytecode = 0;
    // PyBytesObject and PyASCIIObject
    uint64_t bytes_size = 16, bytes_data = 32, text_state = 32, text_length = 16, text_data = 48;
    // Without the GIL, from 3.14 on, each thread may run a copy of the bytecode.
    uint64_t frames_copy_index = 0, bytecode_copies = 0;

    int minor_version = 0;
    bool is_free_threaded = false;
};

// `runtime` is the address of _PyRuntime. Nothing for a version that is not known.
std::optional<PythonLayout> python_layout(int minor_version, uint64_t runtime, TaskMemory& memory);

// The line of the instruction at `offset` bytes into a function's bytecode.
uint32_t python_line(int minor_version, std::string_view table, int64_t first_line, int64_t offset);

} // namespace jobshell::inspect
