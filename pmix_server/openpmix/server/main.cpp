// js-openpmix holds the OpenPMIx server of one shell, which starts it when a client first calls.

#include "pmix_server/openpmix/server/listener.hpp"
#include "pmix_server/openpmix/server/server.hpp"
#include "pmix_server/openpmix/server/shell_link.hpp"
#include "support/frame.hpp"
#include "support/overloaded.hpp"
#include "support/process/own_process.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>

namespace jobshell::openpmix {
namespace {

[[noreturn]] void serve_shell() {
    set_helper_limits(); // the server needs a socket for each of the node's ranks
    open_side_channel();
    const Fd error_stream(dup(STDERR_FILENO));
    // The server is never destroyed, as the library's threads run until the process ends.
    static Server& server =
        *new Server(wire::decode<down::Start>(receive_frame(shell_socket).value_or("")));
    const auto grant = [&](down::ServerCommand request) {
        if (request == down::ServerCommand::flush) {
            server.flush();
            send_to_shell(up::Flushed{});
        } else { // stdout is /dev/null
            dup2(request == down::ServerCommand::mute ? STDOUT_FILENO : error_stream.get(),
                 STDERR_FILENO);
        }
    };
    const Overloaded handle_order{
        grant,
        [](down::AddJob&& order) { server.add_job(std::move(order.job)); },
        [](const down::Listen& order) { add_port(order.name_space, receive_port()); },
        [](const down::RemoveJob& order) { server.remove_job(order.name_space); },
        [](down::Complete&& result) { server.complete(std::move(result)); },
        [](const down::RequestData& request) { server.request_data(request); },
        [](const down::Notify& order) { server.notify(order); }};
    while (const std::optional<std::string> body = receive_frame(shell_socket))
        std::visit(handle_order, wire::decode<Down>(*body));
    _exit(0);
}

} // namespace
} // namespace jobshell::openpmix

int main() { // NOLINT(bugprone-exception-escape): if the shell cannot be told, it sees the crash
    using namespace jobshell;
    struct stat status {};
    if (fstat(openpmix::shell_socket, &status) != 0 || !S_ISSOCK(status.st_mode)) {
        std::fputs("js-openpmix is a part of jobshell, and is started by it\n", stderr);
        return exit_status::own_error;
    }
    try {
        openpmix::serve_shell();
    } catch (const std::exception& exception) {
        openpmix::send_to_shell(openpmix::up::Failed{as_error(exception).what()});
    }
    _exit(exit_status::own_error);
}
