#pragma once

// Unix sockets in the abstract namespace, which need no file and leave none behind.

#include "support/fd.hpp"

#include <optional>
#include <span>
#include <vector>

namespace jobshell::local_socket {

// These return no descriptor if they fail, and leave the reason in errno.
Fd bind_to(std::string_view name);
Fd connect_to(std::string_view name);
// For a name that may be another user's, whose full queue would block connect() for ever.
Fd connect_at_once(std::string_view name);

// The process at the other end, unless it is another user's.
std::optional<pid_t> own_peer(int socket);
bool peer_is_same_user(int socket);

// Sends a few bytes, and at most eight descriptors with them.
bool send_descriptors(int socket, std::string_view bytes, std::span<const int> descriptors);

// What can come along with the bytes.
struct Ancillary {
    std::vector<Fd> descriptors;
    pid_t sender = 0; // if the socket has SO_PASSCRED
};

// As recv() that does not wait.
ssize_t receive(int socket, std::span<char> bytes, Ancillary& ancillary);
ssize_t wait_and_receive(int socket, std::span<char> bytes, Ancillary& ancillary);

} // namespace jobshell::local_socket
