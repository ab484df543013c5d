#include "shell/tree/link_listener.hpp"

#include <sys/resource.h>

#include <algorithm>

namespace jobshell {
namespace {

// Unauthenticated connections must not use up the descriptors that the job needs.
size_t room_for_strangers() {
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    return std::clamp<size_t>(files.rlim_cur / 16, 1, 128);
}

} // namespace

LinkListener::LinkListener(EventLoop& loop, Fd socket, std::string secret, size_t expected,
                           OnShell on_shell)
    : loop_(loop), secret_(std::move(secret)), expected_(expected), on_shell_(std::move(on_shell)) {
    listener_.emplace(
        loop, std::move(socket), [this](Fd fd) { accept(std::move(fd)); },
        [this] { return drop_oldest(); });
}

void LinkListener::forget_settled() {
    callers_.remove_if(
        [](const PendingLink& caller) { return caller.let_in || !caller.link->open(); });
}

bool LinkListener::drop_oldest() {
    forget_settled();
    if (callers_.empty())
        return false;
    const auto silent = std::ranges::find_if(
        callers_, [](const PendingLink& caller) { return !caller.link->has_received_data(); });
    callers_.erase(silent != callers_.end() ? silent : callers_.begin());
    return true;
}

void LinkListener::accept(Fd socket) {
    forget_settled();
    if (callers_.size() >= expected_ + room_for_strangers())
        drop_oldest();
    const auto link =
        std::make_shared<Link>(loop_, std::move(socket), secret_, LinkCodec::Side::acceptor);
    PendingLink& caller = callers_.emplace_back(PendingLink{link});
    link->handle({.on_message = [this, &caller](std::string_view message) {
        caller.let_in = true;
        expected_ -= std::min<size_t>(expected_, 1);
        caller.link->handle({});
        on_shell_(caller.link, message);
    }});
}

void LinkListener::close() {
    listener_.reset();
    for (const PendingLink& caller : callers_)
        if (!caller.let_in)
            caller.link->close();
}

LinkDialler::LinkDialler(EventLoop& loop, Endpoint endpoint, uint16_t own_port, std::string secret,
                         OnLink on_link)
    : loop_(loop), endpoint_(std::move(endpoint)), own_port_(own_port), secret_(std::move(secret)),
      on_link_(std::move(on_link)) {
    dial();
}

void LinkDialler::dial() {
    connectors_.emplace_back(loop_, endpoint_, own_port_,
                             std::bind_front(&LinkDialler::try_link, this));
}

// A listener that is flooded with unauthenticated connections may drop a real shell, too.
void LinkDialler::give_up(const std::string& address, const std::string& why) {
    constexpr size_t most_calls = 5;
    if (why != Link::closed_by_peer || connectors_.size() == most_calls)
        return connectors_.back().fail(address, why);
    hang_up_all_but(nullptr);
    dial();
}

void LinkDialler::hang_up_all_but(const Link* winner) {
    connectors_.back().stop();
    for (const auto& attempt : attempts_)
        if (attempt.get() != winner)
            attempt->close();
}

void LinkDialler::try_link(Fd socket, const std::string& address) {
    const auto win = [this, winner = attempts_.size()] {
        hang_up_all_but(attempts_[winner].get());
        on_link_(attempts_[winner]);
    };
    attempts_.push_back(
        std::make_shared<Link>(loop_, std::move(socket), secret_, LinkCodec::Side::dialler));
    attempts_.back()->handle(
        {.on_end = [this, address](const std::string& why) { give_up(address, why); },
         .on_proven = win});
}

} // namespace jobshell
