#include "shell/cli/clients/connection.hpp"

#include "support/frame.hpp"
#include "support/installation.hpp"
#include "support/local_socket.hpp"

#include <sys/socket.h>

namespace jobshell::control {
namespace {

// Write errors are ignored: a root that has gone is noticed when its reply is read.
void send_bytes(int socket, std::string_view bytes) {
    for (ssize_t count = 0;
         !bytes.empty() && (count = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL)) > 0;)
        bytes.remove_prefix(count);
}

} // namespace

Fd greet_root(Fd socket) {
    if (!socket || !local_socket::peer_is_same_user(socket.get()))
        return {};
    send_bytes(socket.get(), frame(Greeting{installation::version()}));
    return socket;
}

void send_request(int socket, const Request& request) {
    send_bytes(socket, frame(request));
}

std::optional<Reply> receive_reply(int socket) {
    const std::optional<std::string> body = receive_frame(socket);
    return body ? std::optional(wire::decode<Reply>(*body)) : std::nullopt;
}

int show_reply(const Reply& reply) {
    write_all(STDERR_FILENO, reply.err);
    if (const int error = write_all(STDOUT_FILENO, reply.out))
        throw system_error("cannot write to standard output", error);
    return reply.status;
}

} // namespace jobshell::control
