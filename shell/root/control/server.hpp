#pragma once

#include "shell/root/control/protocol.hpp"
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

    // If set, these get the client's further requests, and its disconnection.
    std::function<void(const Request&)> on_request;
    Callback on_gone;

private:
    size_t read(std::string_view bytes);

    std::function<void(const Request&)> first_handler_;
    Callback on_end_;
    bool has_greeted_ = false;
    Stream stream_;
};

// The root's control socket. It costs nothing while no client connects.
class Server {
public:
    // Does not throw if the socket cannot be made; check is_open().
    Server(EventLoop& loop, std::string name, Client::OnRequest on_request);

    bool is_open() const { return listener_.has_value(); }
    const std::string& name() const { return name_; }
    // Further clients wait until one of the first `count` has gone.
    void limit_clients(size_t count);

private:
    void accept(Fd socket);

    EventLoop scope_;
    std::string name_;
    Client::OnRequest on_request_;
    std::list<std::shared_ptr<Client>> clients_;
    std::vector<std::list<std::shared_ptr<Client>>::iterator> gone_;
    size_t most_clients_ = SIZE_MAX;
    Timer sweep_;
    Fd spare_; // closed to accept and drop a client when descriptors run out
    std::optional<Listener> listener_;
};

} // namespace jobshell::control
