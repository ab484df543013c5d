#include "shell/inspect/unwinder/stack_reader.hpp"

#include "shell/inspect/unwinder/folding.hpp"
#include "shell/inspect/unwinder/python_stacks.hpp"

#include <fmt/core.h>

namespace jobshell::inspect {
namespace {

// Leaves room for the names of a process and a thread.
void cut_to_depth(std::vector<Call>& calls) {
    constexpr size_t most_calls = StackTree::most_frames - 2;
    if (calls.size() < most_calls)
        return;
    calls.erase(calls.begin(), calls.end() - most_calls);
    calls[0] = {{"..."}};
}

Stack labelled_stack(const ProcessSnapshot& process, const ThreadSnapshot& thread,
                     const std::vector<Call>& calls) {
    Stack stack;
    if (!process.is_main)
        stack.push_back({.function = process.threads[0].name, .kind = Frame::Kind::process});
    if (&thread != process.threads.data())
        stack.push_back({.function = thread.name, .kind = Frame::Kind::thread});
    for (const Call& call : calls)
        stack.push_back(call.frame);
    stack.back().last_line = stack.back().line;
    return stack;
}

} // namespace

Answer StackReader::answer(const ProcessSnapshot& snapshot, Fd memory) {
    Answer answer{snapshot.rank, snapshot.is_main};
    const auto process = std::make_shared<Process>(snapshot.pid, std::move(memory));
    const std::optional<PythonInterpreter> interpreter = python_finder_.find(*process);
    std::optional<PythonStacks> python;
    if (interpreter) {
        TaskMemory& bytes = process->memory();
        if (const auto layout =
                python_layout(interpreter->minor_version, interpreter->runtime, bytes))
            python.emplace(*layout, interpreter->runtime, bytes);
        else
            answer.notes.push_back(fmt::format(
                "only native frames are shown: jobshell reads those of CPython 3.{} to 3.{}",
                oldest_python, newest_python));
    }

    for (const ThreadSnapshot& thread : snapshot.threads) {
        const bool is_first = &thread == snapshot.threads.data();
        const bool is_main = is_first && snapshot.is_main;
        if (!thread.note.empty() && (is_main || thread.state == 'D'))
            answer.notes.push_back(thread.note);
        if (thread.registers.empty())
            continue;
        std::vector<Call> calls = symbols_.calls_at(process, process->unwind(thread));
        if (python) {
            for (Call& call : calls)
                if (call.frame.library == interpreter->library)
                    call.in = Call::In::interpreter;
            python->add_frames(thread.inner_id, calls);
        }
        if (calls.empty()) {
            if (is_main && thread.note.empty())
                answer.notes.emplace_back("has a stack that cannot be unwound");
            continue;
        }
        cut_to_depth(calls);
        const std::vector<Call> short_form = folded(calls);
        if (is_main && is_library_call(short_form.back()))
            answer.waits_in = short_form.back().frame.function;
        if (is_main || thread.state == 'D' ||
            !(is_first ? is_idle_process(short_form)
                       : is_idle_thread(short_form, thread.state == 'R')))
            answer.stacks.push_back(labelled_stack(snapshot, thread, folds_ ? short_form : calls));
    }
    return answer;
}

} // namespace jobshell::inspect
