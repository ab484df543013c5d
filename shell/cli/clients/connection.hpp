#pragma once

// The client's side of the control socket.

#include "shell/root/control/protocol.hpp"
#include "support/fd.hpp"

namespace jobshell::control {

// Returns no descriptor unless the socket leads to a root of this user's.
Fd greet_root(Fd socket);

void send_request(int socket, const Request& request);
// Nothing if the root has gone, or the socket's time limit has passed.
std::optional<Reply> receive_reply(int socket);

// Prints the reply's texts, and returns its status.
int show_reply(const Reply& reply);

} // namespace jobshell::control
