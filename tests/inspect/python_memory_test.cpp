// The reader of Python frames, on memory that is not as a CPython leaves it.

#include "shell/inspect/unwinder/python_stacks.hpp"

#include <catch2/catch.hpp>
#include <fcntl.h>

using namespace jobshell;
using namespace jobshell::inspect;

TEST_CASE("a frame that is its own caller is followed only so far") {
    std::vector<uint64_t> words(128);
    const auto at = [&](size_t index) { return reinterpret_cast<uint64_t>(&words[index]); };
    TaskMemory memory(Fd(open("/proc/self/mem", O_RDONLY)));
    const PythonLayout layout = python_layout(11, at(0), memory).value();
    const auto set = [&](size_t object, uint64_t offset, uint64_t value) {
        words[object + offset / 8] = value;
    };
    const size_t interpreter = 10, thread = 20, c_frame = 45, frame = 50, code = 70, text = 100;
    set(0, layout.first_interpreter, at(interpreter));
    set(interpreter, layout.first_thread, at(thread));
    set(thread, layout.next_thread, at(thread));
    set(thread, layout.thread_id, 7);
    set(thread, layout.current_frame, at(c_frame));
    set(c_frame, 8, at(frame));
    set(frame, layout.caller, at(frame));
    set(frame, layout.code, at(code));
    set(code, layout.name, at(text));
    set(code, layout.file_name, at(text));
    set(text, layout.text_state, 0x64); // compact ASCII
    set(text, layout.text_length, 1);
    set(text, layout.text_data, 'f');

    std::vector<Call> calls;
    PythonStacks(layout, at(0), memory).add_frames(7, calls);
    REQUIRE(calls.size() == 2 * StackTree::most_frames);
    CHECK(calls[0].frame.function == "f");
    CHECK_FALSE(python_layout(newest_python + 1, at(0), memory));
    CHECK_FALSE(python_layout(newest_python, at(0), memory)); // it lacks the table of offsets
}
