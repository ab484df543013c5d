#include "pmix_server/openpmix/server/listener.hpp"

#include "pmix_server/loopback.hpp"
#include "support/error.hpp"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>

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

// The shell has the socket open too, so closing it would not take it out of the poller.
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
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
