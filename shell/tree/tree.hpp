#pragma once

#include "shell/tree/link.hpp"
#include "shell/tree/messages.hpp"

#include <deque>
#include <map>

namespace jobshell {

// One shell's links to its parent and children. It routes messages and notices a dead link.
class Tree {
public:
    struct Handlers {
        // Called from the loop and never from within order(), so a report may lead to orders.
        std::function<void(const Order&)> on_order;
        std::function<void(Vertex from, PeerMessage)> on_peer_message;
        std::function<void(Vertex origin, const Report&)> on_report; // on the root
        std::function<void(const std::string& why)> on_orphaned;     // on the others
    };

    Tree(EventLoop& loop, const TreeShape& shape, Vertex self, std::optional<Duration> link_timeout,
         Handlers handlers);

    const TreeShape::Position& position() const { return position_; }
    void attach(Vertex neighbour, const std::shared_ptr<Link>& link);
    size_t link_count() const { return links_.size(); }

    void report(const Report& report);
    void order(const Order& order, std::optional<Vertex> addressee = std::nullopt);
    void send(Vertex neighbour, const PeerMessage& message);
    void deliver_own_orders();

private:
    void receive(Vertex from, std::string_view message);
    void transmit(Vertex neighbour, std::string_view message);
    void pass_down(std::optional<Vertex> addressee, std::string_view message);
    void obey(const Order& order);
    void lose(Vertex neighbour, const std::string& why);
    void beat();

    TreeShape::Position position_;
    std::optional<Duration> link_timeout_;
    Handlers handlers_;
    std::map<Vertex, std::shared_ptr<Link>> links_;
    std::deque<Order> own_orders_;
    bool suspended_ = false;
    Timer own_orders_due_;
    Timer heart_;
};

} // namespace jobshell
