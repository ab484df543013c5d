#include "support/local_socket.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <fcntl.h>

namespace jobshell::local_socket {
namespace {

constexpr size_t most_descriptors = 8;

Fd socket_at(std::string_view name, int (*attach)(int, const sockaddr*, socklen_t), int flags = 0) {
    sockaddr_un address{AF_UNIX, {}};
    const size_t size = offsetof(sockaddr_un, sun_path) + 1 +
                        name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
    Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
    if (socket && TEMP_FAILURE_RETRY(attach(
                      socket.get(), reinterpret_cast<const sockaddr*>(&address), size)) != 0) {
        const int error = errno;
        socket.close();
        errno = error;
    }
    return socket;
}

// A message with room for descriptors.
struct Message {
    Message(const char* bytes, size_t size) : data{const_cast<char*>(bytes), size} {}
    Message(const Message&) = delete;
    Message& operator=(const Message&) = delete;

    iovec data;
    alignas(cmsghdr) std::array<char, CMSG_SPACE(most_descriptors * sizeof(int)) +
                                          CMSG_SPACE(sizeof(ucred))> control{};
    msghdr header{.msg_iov = &data,
                  .msg_iovlen = 1,
                  .msg_control = control.data(),
                  .msg_controllen = control.size()};
};

} // namespace

Fd bind_to(std::string_view name) {
    return socket_at(name, bind);
}

Fd connect_to(std::string_view name) {
    return socket_at(name, connect);
}

Fd connect_at_once(std::string_view name) {
    Fd socket = socket_at(name, connect, SOCK_NONBLOCK);
    if (socket)
        fcntl(socket.get(), F_SETFL, 0);
    return socket;
}

std::optional<pid_t> own_peer(int socket) {
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != geteuid())
        return std::nullopt;
    return peer.pid;
}

bool peer_is_same_user(int socket) {
    return own_peer(socket).has_value();
}

bool send_descriptors(int socket, std::string_view bytes, std::span<const int> descriptors) {
    Message message(bytes.data(), bytes.size());
    message.header.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
    rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
    return sendmsg(socket, &message.header, MSG_NOSIGNAL) == std::ssize(bytes);
}

ssize_t receive(int socket, std::span<char> bytes, Ancillary& ancillary) {
    Message message(bytes.data(), bytes.size());
    const ssize_t count = recvmsg(socket, &message.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    for (cmsghdr* note = count > 0 ? CMSG_FIRSTHDR(&message.header) : nullptr; note != nullptr;
         note = CMSG_NXTHDR(&message.header, note)) {
        const auto int_at = [note](size_t offset) {
            int value = 0;
            std::memcpy(&value, CMSG_DATA(note) + offset, sizeof value);
            return value;
        };
        if (note->cmsg_type == SCM_CREDENTIALS)
            ancillary.sender = int_at(offsetof(ucred, pid));
        if (note->cmsg_type == SCM_RIGHTS)
            for (size_t at = 0; CMSG_LEN(at) < note->cmsg_len; at += sizeof(int))
                ancillary.descriptors.emplace_back(int_at(at));
    }
    return count;
}

ssize_t wait_and_receive(int socket, std::span<char> bytes, Ancillary& ancillary) {
    pollfd readable{socket, POLLIN, 0};
    TEMP_FAILURE_RETRY(poll(&readable, 1, -1));
    return receive(socket, bytes, ancillary);
}

} // namespace jobshell::local_socket
