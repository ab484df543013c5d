#include "pmix_server/native/shared/protocol.hpp"

#include <array>
#include <cstring>

namespace jobshell::native {
namespace {

using Descriptors = std::array<int, 2>;

struct WelcomeMessage {
    Welcome welcome;
    iovec data{&welcome, sizeof welcome};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(Descriptors))> control{};
    msghdr header{nullptr, 0, &data, 1, control.data(), control.size(), 0};
};

} // namespace

SocketAddress::SocketAddress(std::string_view name)
    : size(offsetof(sockaddr_un, sun_path) + 1 +
           name.copy(address.sun_path + 1, sizeof address.sun_path - 1)) {}

bool peer_is_same_user(int socket) {
    ucred peer{};
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

bool send_welcome(int socket, const Welcome& welcome, int memory, int bell) {
    WelcomeMessage message{welcome};
    const Descriptors descriptors{memory, bell};
    cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
    rights->cmsg_len = CMSG_LEN(sizeof descriptors);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), descriptors.data(), sizeof descriptors);
    return sendmsg(socket, &message.header, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof welcome;
}

std::optional<Greeting> receive_welcome(int socket) {
    WelcomeMessage message;
    const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &message.header, MSG_CMSG_CLOEXEC));
    const cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
    Descriptors descriptors{};
    if (size != sizeof(Welcome) || rights == nullptr ||
        rights->cmsg_len != CMSG_LEN(sizeof descriptors))
        return std::nullopt;
    std::memcpy(descriptors.data(), CMSG_DATA(rights), sizeof descriptors);
    return Greeting{message.welcome, Fd(descriptors[0]), Fd(descriptors[1])};
}

} // namespace jobshell::native
