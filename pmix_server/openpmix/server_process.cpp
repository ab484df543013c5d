#include "pmix_server/openpmix/server_process.hpp"

#include "pmix_server/openpmix/server.hpp"
#include "pmix_server/openpmix/upcalls.hpp"
#include "support/frame.hpp"
#include "support/overloaded.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <mutex>

namespace jobshell::openpmix {
namespace {

constexpr int shell_socket = 3; // in the server's process
constexpr Duration patience{1500};

void send_to_shell(const Up& message) {
    static std::mutex mutex;
    const std::string bytes = frame(message);
    const std::lock_guard lock(mutex);
    write_all(shell_socket, bytes);
}

void silence(int fd) {
    dup2(Fd(open("/dev/null", O_RDWR)).get(), fd);
}

void serve_shell(const Server& server) {
    const auto grant = [&](down::Request request) {
        if (request == down::Request::fall_silent)
            return silence(STDERR_FILENO);
        server.flush_events();
        send_to_shell(up::Flushed{});
    };
    while (const std::optional<std::string> body = receive_frame(shell_socket))
        std::visit(Overloaded{grant, [](down::Complete&& result) { complete(std::move(result)); },
                              [&](down::RequestData request) { server.request_data(request); }},
                   wire::decode<Down>(*body));
    server.forget_job();
}

[[noreturn]] void be_server(int socket, Namespace& nspace, const std::string& library_path,
                            void* hwloc_topology) {
    prctl(PR_SET_NAME, "js-openpmix");
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    dup2(socket, shell_socket);
    closefrom(shell_socket + 1);
    silence(STDIN_FILENO);
    silence(STDOUT_FILENO);
    try {
        route() = {&nspace.job(), send_to_shell};
        const Server server(nspace.job(), library_path, hwloc_topology);
        route().before_first_client = [&] { server.share_topology(nspace.host().topology_xml()); };
        send_to_shell(up::Started{server.variables_for(nspace.local_ranks().front())});
        serve_shell(server);
        _exit(0);
    } catch (const std::exception& exception) {
        send_to_shell(up::Failed{as_error(exception).what()});
    }
    _exit(exit_status::own_error);
}

// The shell reaps it, or kills it, with whatever else is left at the end.
Fd fork_server(Namespace& nspace, const std::string& library_path, void* hwloc_topology) {
    std::pair<Fd, Fd> ends = make_socket_pair();
    if (checked(fork(), "cannot start a process") == 0)
        be_server(ends.second.get(), nspace, library_path, hwloc_topology);
    return std::move(ends.first);
}

} // namespace

ServerProcess::ServerProcess(Namespace& nspace, const std::string& library_path,
                             void* hwloc_topology, std::function<void(Up)> on_message,
                             Callback on_crash)
    : on_message_(std::move(on_message)), on_crash_(std::move(on_crash)),
      stream_(
          nspace.loop(), fork_server(nspace, library_path, hwloc_topology),
          [this](std::string_view bytes) { return read_frame(bytes); },
          [this] { delivery_.start({}); }),
      delivery_(nspace.loop(), [this] { deliver(); }) {
    wait_until([this] { return !received_.empty(); }, std::nullopt);
    if (received_.empty())
        throw Error("OpenPMIx crashed while starting; see ulimit -v, ulimit -u and ulimit -n");
    if (const auto* failure = std::get_if<up::Failed>(&received_.front()))
        throw Error(failure->message);
    variables_ = std::get<up::Started>(received_.front()).variables;
    received_.pop_front();
}

void ServerProcess::send(const Down& message) {
    stream_.send(frame(message));
}

size_t ServerProcess::read_frame(std::string_view bytes) {
    const auto body = first_frame(bytes);
    if (!body)
        return 0;
    received_.push_back(wire::decode<Up>(*body));
    flushed_ = flushed_ || std::holds_alternative<up::Flushed>(received_.back());
    delivery_.start({});
    return frame_header_size + body->size();
}

void ServerProcess::wait_until(const std::function<bool()>& is_met, std::optional<Duration> limit) {
    pollfd readable{stream_.fd(), POLLIN, 0};
    while (stream_.open() && !is_met() &&
           poll(&readable, 1, limit ? static_cast<int>(limit->count()) : -1) > 0)
        stream_.read_now();
}

// A crash is not told from within drain(), so that the task that caused it is reported first.
void ServerProcess::deliver() {
    handle_received();
    if (!stream_.open() && on_crash_)
        std::exchange(on_crash_, {})();
}

void ServerProcess::drain() {
    stream_.read_now();
    handle_received();
}

void ServerProcess::handle_received() {
    while (!received_.empty()) {
        Up message = std::move(received_.front());
        received_.pop_front();
        on_message_(std::move(message));
    }
}

void ServerProcess::flush() {
    flushed_ = false;
    send(down::Request::flush);
    wait_until([this] { return flushed_; }, patience);
    drain();
}

void ServerProcess::stop() {
    shutdown(stream_.fd(), SHUT_WR);
    wait_until([] { return false; }, patience);
}

} // namespace jobshell::openpmix
