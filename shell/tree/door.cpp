#include "shell/tree/door.hpp"

#include <fmt/core.h>

namespace jobshell {
namespace {

constexpr size_t room_for_strangers = 128;

} // namespace

Door::Door(EventLoop& loop, Fd bound_socket, std::string secret, size_t expected, OnShell on_shell)
    : loop_(loop), secret_(std::move(secret)), most_callers_(expected + room_for_strangers),
      on_shell_(std::move(on_shell)) {
    listener_.emplace(loop, std::move(bound_socket), [this](Fd fd) { accept(std::move(fd)); });
}

void Door::accept(Fd socket) {
    callers_.remove_if([](const Caller& caller) { return caller.let_in || !caller.link->open(); });
    if (callers_.size() >= most_callers_)
        callers_.pop_front();
    Caller& caller = callers_.emplace_back(Caller{
        std::make_shared<Link>(loop_, std::move(socket), secret_, LinkCodec::Side::acceptor)});
    caller.link->handle({.on_message = [this, &caller](std::string_view message) {
        caller.let_in = true;
        caller.link->handle({});
        on_shell_(caller.link, message);
    }});
}

void Door::close() {
    listener_.reset();
    for (const Caller& caller : callers_)
        if (!caller.let_in)
            caller.link->close();
}

Dialler::Dialler(EventLoop& loop, const Endpoint& endpoint, const std::string& secret,
                 const OnLink& on_link) {
    for (const std::string& address : endpoint.addresses) {
        const auto give_up = [this, address, port = endpoint.port](const std::string& why) {
            failures_.push_back(fmt::format("{} ({})", address, why));
            if (failures_.size() == attempts_.size())
                throw Error(fmt::format("cannot join the job at port {} of {}", port,
                                        join(failures_, ", ")));
        };
        const auto win = [this, on_link, winner = attempts_.size()] {
            for (const auto& attempt : attempts_)
                if (attempt != attempts_[winner])
                    attempt->close();
            on_link(attempts_[winner]);
        };
        attempts_.push_back(std::make_shared<Link>(loop, begin_connecting(address, endpoint.port),
                                                   secret, LinkCodec::Side::dialler));
        attempts_.back()->handle({.on_end = give_up, .on_proven = win});
    }
}

} // namespace jobshell
