#pragma once

#include "shell/tree/network.hpp"
#include "support/event_loop.hpp"

#include <list>

namespace jobshell {

// Connects to all of an endpoint's addresses at once, and keeps each one's error. When all have
// failed it throws from the loop.
class Connector {
public:
    using OnConnected = std::function<void(Fd socket, const std::string& address)>;

    // `own_port` is where this shell listens, or 0. Nodes may share an address, such as a container
    // bridge's, and under -o ports they share the port too, so a shell could reach itself.
    Connector(EventLoop& loop, const Endpoint& endpoint, uint16_t own_port,
              OnConnected on_connected);

    // For a connection that was made, but did not lead to the shell.
    void fail(const std::string& address, const std::string& why);
    void stop();

    // "port 4000 of 10.0.0.1 (Connection refused), fd00::1 (no answer)"
    std::string describe() const;

private:
    struct Attempt {
        std::string address;
        std::string error;
        Fd socket;
        std::optional<Watch> outcome;
    };

    void conclude(Attempt& attempt);

    uint16_t port_;
    OnConnected on_connected_;
    std::list<Attempt> attempts_;
    Timer all_failed_;
};

} // namespace jobshell
