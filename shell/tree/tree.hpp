#pragma once

#include "shell/tree/link.hpp"
#include "shell/tree/queries.hpp"

#include <deque>
#include <map>
#include <span>

namespace jobshell {

// One shell's links to its parent and children. It routes messages and notices a dead link.
// Messages for a child that has yet to connect are queued until it does.
class Tree {
public:
    struct Handlers {
        // These two are never called from within order() or ask(), so a report's handler may call
        // either.
        std::function<void(JobId, const Order&)> on_order;
        std::function<void(const Query&, OnAnswer)> on_query;
        std::function<void(Vertex from, JobId, PeerMessage)> on_peer_message;
        std::function<void(Vertex origin, JobId, const Report&)> on_report; // on the root
        Callback on_orphaned; // on all shells but the root
        // Appended to the report of the child's loss.
        std::function<std::string(Vertex child)> last_output;
    };

    Tree(EventLoop& loop, const TreePlan& plan, Vertex self, Handlers handlers);

    const TreeShape& shape() const { return shape_; }
    const TreeShape::Position& position() const { return position_; }
    Vertex self() const { return position_.subtree.top; }
    // On the root: makes room for one more child.
    Vertex add_leaf();
    void attach(Vertex neighbour, const std::shared_ptr<Link>& link);
    bool is_linked(Vertex neighbour) const;
    bool has_all_children() const;
    // The address of this shell's end of one of its links.
    std::optional<NodeAddress> address() const;

    void report(JobId job, const Report& report);
    void order(JobId job, const Order& order, const VertexSet& audience);
    // `message` is the wire form of a PeerMessage.
    void send(std::span<const Vertex> neighbours, JobId job,
              const std::shared_ptr<const std::string>& message);
    void ask(const Query& query, OnAnswer on_answer);
    // Handles now the orders and queries that the root has sent to its own shell.
    void deliver_own_messages();

    // Tells the neighbours that this shell is about to stop, so that they do not take its silence
    // for a loss.
    void announce_stop();
    void announce_resumption();

private:
    struct Neighbour {
        std::shared_ptr<Link> link;
        std::vector<Link::Message> unsent; // until there is a link
        bool is_lost = false;
        bool is_stopped = false;
    };

    void receive(Vertex from, std::string_view message);
    bool transmit(Vertex vertex, Link::Message message);
    void transmit_to_all(const Link::Message& message);
    std::vector<Vertex> children_toward(const VertexSet& audience) const;
    void defer(Callback delivery);
    void handle_order(JobId job, const Order& order);
    void disconnect(Vertex vertex);
    void lose(Vertex vertex, const std::string& why);
    void send_heartbeats();

    TreeShape shape_;
    TreeShape::Position position_;
    std::optional<Duration> link_timeout_;
    PortRange ports_;
    Handlers handlers_;
    std::map<Vertex, Neighbour> neighbours_;
    bool is_stopping_ = false; // neighbours then send no heartbeats
    Queries queries_;
    std::deque<Callback> own_messages_;
    Timer own_messages_due_;
    Timer heartbeat_timer_;
};

} // namespace jobshell
