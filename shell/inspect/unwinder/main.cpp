// js-unwind: turns the snapshots that a shell sends into call stacks.

#include "shell/inspect/unwinder/folding.hpp"
#include "shell/inspect/unwinder/symbols.hpp"
#include "support/fd.hpp"
#include "support/frame.hpp"

#include <sys/resource.h>

using namespace jobshell;
using namespace jobshell::inspect;

namespace {

Answer answer_for(const Snapshot& snapshot, const Request& request, Symbols& symbols) {
    Answer answer{.rank = snapshot.rank, .note = snapshot.note};
    if (snapshot.registers.empty())
        return answer;
    const auto process = std::make_shared<Process>(snapshot.pid);
    std::vector<Call> calls = symbols.calls_at(process, process->unwind(snapshot));
    if (calls.empty() && answer.note.empty())
        answer.note = "has a stack that cannot be unwound";
    if (request.folds)
        calls = folded(calls);
    for (const Call& call : calls)
        answer.stack.push_back(call.frame);
    if (calls.empty())
        return answer;
    answer.stack.back().last_line = answer.stack.back().line;
    if (is_library_call(calls.back()))
        answer.waits_in = calls.back().frame.function;
    return answer;
}

} // namespace

int main() try {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    const auto request = wire::decode<Request>(receive_frame(STDIN_FILENO).value_or(""));
    alarm(std::chrono::ceil<std::chrono::seconds>(request.time_limit).count() + 1);
    Symbols symbols;
    while (const std::optional<std::string> bytes = receive_frame(STDIN_FILENO))
        if (write_all(STDOUT_FILENO,
                      frame(answer_for(wire::decode<Snapshot>(*bytes), request, symbols))) != 0)
            break;
    return 0;
} catch (const std::exception& failure) {
    write_all(STDERR_FILENO, "js-unwind is started by jobshell --stacks, and it failed: ");
    write_all(STDERR_FILENO, failure.what());
    write_all(STDERR_FILENO, "\n");
    return exit_status::own_error;
}
