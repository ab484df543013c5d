// js-unwind: turns the snapshots that a shell sends into call stacks.

#include "shell/inspect/unwinder/mpi_detector.hpp"
#include "shell/inspect/unwinder/stack_reader.hpp"
#include "support/frame.hpp"
#include "support/local_socket.hpp"
#include "support/process/own_process.hpp"

#include <array>

using namespace jobshell;
using namespace jobshell::inspect;

namespace {

Fd receive_memory_file() {
    std::array<char, 1> byte{};
    local_socket::Ancillary ancillary;
    local_socket::wait_and_receive(STDIN_FILENO, byte, ancillary);
    return ancillary.descriptors.empty() ? Fd() : std::move(ancillary.descriptors[0]);
}

void serve(auto answerer) {
    for (;;) {
        Fd memory = receive_memory_file();
        const std::optional<std::string> bytes = receive_frame(STDIN_FILENO);
        if (!bytes)
            return;
        const auto snapshot = wire::decode<ProcessSnapshot>(*bytes);
        if (write_all(STDOUT_FILENO, frame(answerer.answer(snapshot, std::move(memory)))) != 0)
            return;
    }
}

} // namespace

int main() try {
    set_helper_limits(); // libdw keeps each library of each process open
    const auto request = wire::decode<UnwindRequest>(receive_frame(STDIN_FILENO).value_or(""));
    if (request.time_limit)
        alarm(std::chrono::ceil<std::chrono::seconds>(*request.time_limit).count() + 1);
    if (request.wants == UnwindRequest::Wants::is_in_mpi)
        serve(MpiDetector());
    else
        serve(StackReader(request.wants == UnwindRequest::Wants::folded_stacks));
    return 0;
} catch (const std::exception& failure) {
    write_all(STDERR_FILENO, "js-unwind is started by jobshell, and it failed: ");
    write_all(STDERR_FILENO, failure.what());
    write_all(STDERR_FILENO, "\n");
    return exit_status::own_error;
}
