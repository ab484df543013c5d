#include "pmix_server/native/client/fence_leader.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

namespace jobshell::native {
namespace {

// A lost datagram looks like a late node. After this long, falling back to the shells adds little
// to the wait in either case.
constexpr Duration direct_timeout{50};

constexpr uint64_t longest_pause = 1024; // rounds
constexpr uint64_t rounds_to_regain_trust = 16;

} // namespace

void FenceLeader::lead(uint64_t round, std::optional<Duration> timeout) {
    try {
        if (may_go_direct(round) &&
            pass_directly(round, std::min(timeout.value_or(direct_timeout), direct_timeout)))
            return barrier_.release(round);
    } catch (const std::exception&) {
        // Fall back to the shell, which repeats the work and fails the job if the error is not
        // local to this rank.
    }
    leave_to_shell(round);
}

void FenceLeader::leave_to_shell(uint64_t round) {
    control_.round_for_shell = round;
    eventfd_write(greeting_.wake_shell.get(), 1);
}

void FenceLeader::cancel() {
    cancelled_ = true;
    eventfd_write(greeting_.wake_leader.get(), 1);
}

// The shell sets `relayed_round` and then counts the arrivals, while we arrive and then read
// `relayed_round`. So at least one side sees the other's write.
bool FenceLeader::may_go_direct(uint64_t round) const {
    const uint64_t first = control_.first_direct_round;
    return first != 0 && round >= first && round >= control_.pause_end &&
           round > control_.relayed_round && !barrier_.is_abandoned() && !cancelled_;
}

bool FenceLeader::pass_directly(uint64_t round, Duration time_limit) {
    const std::optional<std::string> data =
        barrier_.collects(round)
            ? values_.collect_node(round, max_direct_data / values_.job().hosts.size())
            : std::string();
    if (!data)
        return false;
    if (!routes_) {
        buffer_.resize(max_datagram_size);
        routes_ = values_.direct_routes();
    }
    const int socket = greeting_.direct_socket.get();
    DirectRound state(*routes_, round, *data,
                      [socket](const DirectRoutes::Neighbour& to, std::string_view bytes) {
                          to.send(socket, bytes);
                      });
    const auto deadline = Barrier::Clock::now() + time_limit;
    for (bool may_have_more = !routes_->children.empty(); !state.is_released();) {
        const auto left = deadline - Barrier::Clock::now();
        if (left.count() <= 0) {
            pause_after(round);
            return false;
        }
        if (!may_have_more)
            await_datagram(left);
        if (!may_go_direct(round))
            return false;
        const ssize_t size = recv(socket, buffer_.data(), buffer_.size(), 0);
        may_have_more = size >= 0;
        if (may_have_more)
            state.receive({buffer_.data(), static_cast<size_t>(size)});
    }
    if (!state.data().empty())
        values_.import(state.data());
    return true;
}

// May return early.
void FenceLeader::await_datagram(Barrier::Clock::duration longest) const {
    std::array<pollfd, 2> readable{
        {{greeting_.direct_socket.get(), POLLIN, 0}, {greeting_.wake_leader.get(), POLLIN, 0}}};
    poll(readable.data(), readable.size(), std::chrono::ceil<Duration>(longest).count());
    if (eventfd_t count = 0; readable[1].revents != 0)
        eventfd_read(readable[1].fd, &count);
}

// Pauses direct fences, so that a network that keeps losing datagrams does not cost every fence a
// timeout.
void FenceLeader::pause_after(uint64_t round) {
    const bool is_again = round < control_.pause_end + rounds_to_regain_trust;
    control_.pause_length = is_again ? std::min(control_.pause_length * 4 + 1, longest_pause) : 0;
    control_.pause_end = round + 1 + control_.pause_length;
}

} // namespace jobshell::native
