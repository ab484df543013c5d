#include "pmix_server/loopback.hpp"

#include "support/error.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

#include <climits>

namespace jobshell {
namespace {

sockaddr* as_generic(sockaddr_in& address) {
    return reinterpret_cast<sockaddr*>(&address);
}

Fd make_socket(int type) {
    return Fd(checked(socket(AF_INET, type | SOCK_CLOEXEC, 0), "cannot make a socket"));
}

// Some kernels let a socket bind to the address of an interface that is down.
bool has_loopback() {
    sockaddr_in address{AF_INET, 1, {htonl(INADDR_LOOPBACK)}};
    return connect(make_socket(SOCK_DGRAM).get(), as_generic(address), sizeof address) == 0;
}

// The kernel's record of the TCP socket that is bound to `own` and connected to `peer`.
std::optional<inet_diag_msg> describe_socket(const sockaddr_in& own, const sockaddr_in& peer) {
    struct {
        nlmsghdr header;
        inet_diag_req_v2 query;
    } request{};
    request.header = {sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0};
    request.query.sdiag_family = AF_INET;
    request.query.sdiag_protocol = IPPROTO_TCP;
    request.query.idiag_states = ~0U;
    inet_diag_sockid& id = request.query.id;
    id.idiag_sport = own.sin_port;
    id.idiag_dport = peer.sin_port;
    id.idiag_src[0] = own.sin_addr.s_addr;
    id.idiag_dst[0] = peer.sin_addr.s_addr;
    id.idiag_cookie[0] = id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;

    struct {
        nlmsghdr header;
        inet_diag_msg record;
    } reply{};
    const Fd kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
    if (!kernel || send(kernel.get(), &request, sizeof request, 0) < 0 ||
        recv(kernel.get(), &reply, sizeof reply, MSG_DONTWAIT) != sizeof reply ||
        reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return std::nullopt;
    return reply.record;
}

} // namespace

std::optional<LoopbackPort> open_loopback_port() {
    static const bool is_up = has_loopback();
    if (!is_up)
        return std::nullopt;
    Fd listener = make_socket(SOCK_STREAM | SOCK_NONBLOCK);
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    checked(bind(listener.get(), as_generic(address), size), "cannot open a local port");
    checked(listen(listener.get(), INT_MAX), "cannot listen");
    checked(getsockname(listener.get(), as_generic(address), &size), "cannot read a port's number");
    return LoopbackPort{std::move(listener), ntohs(address.sin_port)};
}

PeerUser peer_user(int connection) {
    sockaddr_in near{};
    sockaddr_in far{};
    socklen_t size = sizeof near;
    if (getsockname(connection, as_generic(near), &size) != 0 ||
        getpeername(connection, as_generic(far), &size) != 0)
        return PeerUser::other;
    const std::optional<inet_diag_msg> record = describe_socket(far, near);
    if (!record) // if our own end is not found either, the kernel lacks sock_diag
        return describe_socket(near, far) ? PeerUser::other : PeerUser::unknown;
    // A socket that was closed has no inode, and reads as root's.
    const bool is_open = record->idiag_state != TCP_LISTEN && record->idiag_inode != 0;
    return is_open && record->idiag_uid == geteuid() ? PeerUser::same : PeerUser::other;
}

void send_without_delay(int connection) {
    const int on = 1;
    setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

} // namespace jobshell
