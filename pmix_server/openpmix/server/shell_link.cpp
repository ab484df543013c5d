#include "pmix_server/openpmix/server/shell_link.hpp"

#include "support/frame.hpp"
#include "support/local_socket.hpp"

#include <poll.h>

#include <csignal>
#include <mutex>

namespace jobshell::openpmix {
namespace {

Fd side_channel;

struct Call {
    OnComplete then;
    std::string needed_job;
};
std::mutex calls_mutex;
std::map<Ticket, Call> calls;
Ticket last_ticket = 0;

Fd receive_descriptor(int socket) {
    char byte = 0;
    local_socket::Ancillary ancillary;
    local_socket::wait_and_receive(socket, {&byte, 1}, ancillary);
    if (ancillary.descriptors.size() != 1)
        throw Error("the OpenPMIx server cannot receive a socket; see ulimit -n");
    return std::move(ancillary.descriptors.front());
}

void report_crash(int signal) {
    const auto number = static_cast<char>(signal);
    pollfd hang_up{side_channel.get(), POLLRDHUP, 0};
    if (write(side_channel.get(), &number, 1) == 1)
        poll(&hang_up, 1, -1);
    _exit(exit_status::signal_base + signal);
}

} // namespace

// Other signals are meant for the job, as when a scheduler sends them to all of its processes.
void open_side_channel() {
    side_channel = receive_descriptor(shell_socket);
    sigset_t blocked;
    sigfillset(&blocked);
    struct sigaction action {};
    action.sa_handler = report_crash;
    for (const int signal : {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE}) {
        sigaction(signal, &action, nullptr);
        sigdelset(&blocked, signal);
    }
    sigprocmask(SIG_SETMASK, &blocked, nullptr);
}

Fd receive_port() {
    return receive_descriptor(side_channel.get());
}

void send_to_shell(const Up& message) {
    static std::mutex mutex;
    const std::string bytes = frame(message);
    const std::lock_guard lock(mutex);
    write_all(shell_socket, bytes);
}

Ticket await_shell(OnComplete then, const std::string& needed_job) {
    const std::lock_guard lock(calls_mutex);
    Call& call = calls[++last_ticket];
    call.then = std::move(then);
    call.needed_job = needed_job;
    return last_ticket;
}

std::vector<Ticket> calls_that_need(const std::string& job) {
    const std::lock_guard lock(calls_mutex);
    std::vector<Ticket> tickets;
    for (const auto& [ticket, call] : calls)
        if (call.needed_job == job)
            tickets.push_back(ticket);
    return tickets;
}

void complete(down::Complete result) {
    std::unique_lock lock(calls_mutex);
    const auto call = calls.extract(result.ticket);
    lock.unlock();
    if (call)
        call.mapped().then(std::move(result));
}

} // namespace jobshell::openpmix
