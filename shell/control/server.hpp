#pragma once

#include "shell/control/protocol.hpp"
#include "support/stream.hpp"

#include <list>

namespace jobshell::control {

// One client of the root.
class Client {
public:
    using OnRequest = std::function<void(const std::shared_ptr<Client>&, const Request&)>;

    Client(EventLoop& loop, Fd socket, std::function<void(const Request&)> first_handler,
           Callback on_end);

    void reply(const Reply& reply);
    std::vector<Fd> take_descriptors() { return stream_.take_descriptors(); }

    // If set, these take the client's further requests, and the news that it has gone.
    std::function<void(const Request&)> on_request;
    Callback on_gone;

private:
    size_t read(std::string_view bytes);

    std::function<void(const Request&)> first_handler_;
    Callback on_end_;
    bool has_greeted_ = false;
    Stream stream_;
};

// The root's control socket, which costs nothing while nobody calls.
class Server {
public:
    // If the socket cannot be made, it is `is_open()` that tells.
    Server(EventLoop& loop, const std::string& id, Client::OnRequest on_request);

    bool is_open() const { return listener_.has_value(); }
    const std::string& name() const { return name_; }

private:
    void accept(Fd socket);

    EventLoop scope_;
    std::string name_;
    Client::OnRequest on_request_;
    std::list<std::shared_ptr<Client>> clients_;
    std::vector<std::list<std::shared_ptr<Client>>::iterator> gone_;
    Timer sweep_;
    Fd spare_; // given up to turn a caller away when descriptors run out
    std::optional<Listener> listener_;
};

} // namespace jobshell::control
