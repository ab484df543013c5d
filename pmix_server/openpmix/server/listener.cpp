#include "pmix_server/openpmix/server/listener.hpp"

#include "pmix_server/loopback.hpp"
#include "support/error.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <map>
#include <mutex>

namespace jobshell::openpmix {
namespace {

struct Ports {
    std::mutex mutex;
    Fd poller;
    std::map<std::string, Fd> by_job;
};

Ports& ports() {
    static Ports only;
    return only;
}

int replace_listening_socket(int socket) {
    const std::lock_guard lock(ports().mutex);
    ports().poller = Fd(epoll_create1(EPOLL_CLOEXEC));
    return dup3(ports().poller.get(), socket, O_CLOEXEC) < 0 ? -1 : 0;
}

// Where the kernel cannot tell who calls, the namespace's secret name still guards the job.
int accept_own_user(sockaddr* address, socklen_t* size) {
    const std::lock_guard lock(ports().mutex);
    epoll_event ready{};
    if (epoll_wait(ports().poller.get(), &ready, 1, 0) == 1) {
        const int connection = accept4(ready.data.fd, address, size, SOCK_CLOEXEC);
        if (connection < 0 || peer_user(connection) != PeerUser::other)
            return connection;
        close(connection);
    }
    errno = EAGAIN;
    return -1;
}

} // namespace

bool library_is_listening() {
    const std::lock_guard lock(ports().mutex);
    return static_cast<bool>(ports().poller);
}

void add_port(const std::string& job, Fd port) {
    const std::lock_guard lock(ports().mutex);
    epoll_event interest{EPOLLIN, {.fd = port.get()}};
    checked(epoll_ctl(ports().poller.get(), EPOLL_CTL_ADD, port.get(), &interest),
            "cannot watch a port");
    ports().by_job[job] = std::move(port);
}

// The shell has the socket open too, so closing our copy would not remove it from epoll.
void remove_port(const std::string& job) {
    const std::lock_guard lock(ports().mutex);
    if (const auto port = ports().by_job.extract(job))
        epoll_ctl(ports().poller.get(), EPOLL_CTL_DEL, port.mapped().get(), nullptr);
}

} // namespace jobshell::openpmix

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
extern "C" int listen(int socket, int /*backlog*/) noexcept {
    return jobshell::openpmix::replace_listening_socket(socket);
}

extern "C" int accept(int /*socket*/, sockaddr* address, socklen_t* size) {
    return jobshell::openpmix::accept_own_user(address, size);
}

// The library calls send() only to answer a handshake. If that fails, version 4.2 frees the rank's
// record twice, and later deadlocks or crashes for all jobs. So report success: a dead client then
// seems to connect, and is lost like any other.
extern "C" ssize_t send(int socket, const void* bytes, size_t size, int flags) {
    const ssize_t sent = sendto(socket, bytes, size, flags | MSG_NOSIGNAL, nullptr, 0);
    const bool client_died = sent < 0 && (errno == EPIPE || errno == ECONNRESET);
    return client_died ? static_cast<ssize_t>(size) : sent;
}

// Clients leave Nagle's algorithm on. So after a message that gets no reply, as in PMIx_Finalize,
// they would send nothing until our delayed acknowledgement, 40 ms later. Such messages are short,
// and acknowledging all at once would slow fences and Gets by a tenth.
extern "C" ssize_t read(int descriptor, void* bytes, size_t size) {
    constexpr size_t header_size = 16; // which the library reads apart from the body
    constexpr size_t longest_unanswered = 40;
    const iovec buffer{bytes, size};
    const ssize_t count = readv(descriptor, &buffer, 1);
    if (const int on = 1; count > 0 && size != header_size && size <= longest_unanswered)
        setsockopt(descriptor, IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on); // fails on a pipe
    return count;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
