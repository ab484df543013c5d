#include "shell/tree/link_listener.hpp"

#include <sys/resource.h>

#include <algorithm>

namespace jobshell {
namespace {

// Strangers must not take the descriptors that the job needs.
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
    callers_.remove_if([](const Caller& caller) { return caller.let_in || !caller.link->open(); });
}

bool LinkListener::drop_oldest() {
    forget_settled();
    if (callers_.empty())
        return false;
    callers_.pop_front();
    return true;
}

void LinkListener::accept(Fd socket) {
    forget_settled();
    if (callers_.size() >= expected_ + room_for_strangers())
        drop_oldest();
    const auto link =
        std::make_shared<Link>(loop_, std::move(socket), secret_, LinkCodec::Side::acceptor);
    Caller& caller = callers_.emplace_back(Caller{link});
    link->handle({.on_message = [this, &caller](std::string_view message) {
        caller.let_in = true;
        expected_ -= std::min<size_t>(expected_, 1);
        caller.link->handle({});
        on_shell_(caller.link, message);
    }});
}

void LinkListener::close() {
    listener_.reset();
    for (const Caller& caller : callers_)
        if (!caller.let_in)
            caller.link->close();
}

LinkDialler::LinkDialler(EventLoop& loop, const Endpoint& endpoint, uint16_t own_port,
                         std::string secret, OnLink on_link)
    : loop_(loop), secret_(std::move(secret)), on_link_(std::move(on_link)),
      connector_(loop, endpoint, own_port, std::bind_front(&LinkDialler::try_link, this)) {}

void LinkDialler::try_link(Fd socket, const std::string& address) {
    const auto win = [this, winner = attempts_.size()] {
        connector_.stop();
        for (const auto& attempt : attempts_)
            if (attempt != attempts_[winner])
                attempt->close();
        on_link_(attempts_[winner]);
    };
    attempts_.push_back(
        std::make_shared<Link>(loop_, std::move(socket), secret_, LinkCodec::Side::dialler));
    attempts_.back()->handle(
        {.on_end = [this, address](const std::string& why) { connector_.fail(address, why); },
         .on_proven = win});
}

} // namespace jobshell
