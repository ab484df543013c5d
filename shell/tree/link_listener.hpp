#pragma once

#include "shell/tree/connector.hpp"
#include "shell/tree/link.hpp"

#include <list>

namespace jobshell {

// Accepts the shells that know the tree's secret, and silently drops all other connections.
class LinkListener {
public:
    using OnShell = std::function<void(std::shared_ptr<Link>, std::string_view first_message)>;

    // Beyond `expected` plus a margin, a new connection displaces the oldest, preferring one that
    // has sent nothing.
    LinkListener(EventLoop& loop, Fd socket, std::string secret, size_t expected, OnShell on_shell);

    void close();

private:
    struct PendingLink {
        std::shared_ptr<Link> link;
        bool let_in = false;
    };

    void accept(Fd socket);
    void forget_settled();
    bool drop_oldest();

    EventLoop& loop_;
    std::string secret_;
    size_t expected_;
    OnShell on_shell_;
    std::list<PendingLink> callers_;
    std::optional<Listener> listener_;
};

// Connects to all of a shell's addresses at once, and keeps the first link that authenticates as
// that shell.
class LinkDialler {
public:
    using OnLink = std::function<void(std::shared_ptr<Link>)>;

    // Throws from the loop if every address fails. `own_port` is as for Connector.
    LinkDialler(EventLoop& loop, Endpoint endpoint, uint16_t own_port, std::string secret,
                OnLink on_link);

    std::string describe() const { return connectors_.back().describe(); }

private:
    void dial();
    void try_link(Fd socket, const std::string& address);
    void give_up(const std::string& address, const std::string& why);
    void hang_up_all_but(const Link* winner);

    EventLoop& loop_;
    Endpoint endpoint_;
    uint16_t own_port_;
    std::string secret_;
    OnLink on_link_;
    std::vector<std::shared_ptr<Link>> attempts_;
    std::list<Connector> connectors_;
};

} // namespace jobshell
