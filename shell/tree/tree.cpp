#include "shell/tree/tree.hpp"

#include "shell/tree/network.hpp"
#include "support/wire.hpp"

namespace jobshell {
namespace {

enum class Kind : uint8_t { heartbeat, stopping, resumed, peer, report, order, query };

// Silence is counted in this shell's own heartbeats, so time for which it was stopped does not
// count.
constexpr unsigned beats_per_timeout = 5;

template <class... Parts>
Link::Message compose(Kind kind, const Parts&... parts) {
    wire::Writer writer;
    writer.put(kind);
    (writer.put(parts), ...);
    return {std::move(writer.bytes), nullptr};
}

} // namespace

Tree::Tree(EventLoop& loop, const TreePlan& plan, Vertex self, Handlers handlers)
    : shape_(plan.hosts.size(), plan.root_node, plan.fanout), position_(shape_.position_of(self)),
      link_timeout_(plan.link_timeout), ports_(plan.ports), handlers_(std::move(handlers)),
      queries_(loop, position_,
               {[this](Vertex neighbour, const QueryMessage& message) {
                    return transmit(neighbour, compose(Kind::query, message));
                },
                [this](const Query& query, const OnAnswer& on_answer) {
                    defer([=, this] { handlers_.on_query(query, on_answer); });
                }}),
      own_messages_due_(loop, [this] { deliver_own_messages(); }),
      heartbeat_timer_(loop, [this] { send_heartbeats(); }) {}

Vertex Tree::add_leaf() {
    const Vertex leaf = shape_.add_leaf();
    position_ = shape_.position_of(0);
    return leaf;
}

void Tree::attach(Vertex neighbour, const std::shared_ptr<Link>& link) {
    Neighbour& entry = neighbours_[neighbour];
    if (entry.is_lost)
        return link->close();
    entry.link = link;
    if (!link->open())
        return lose(neighbour, Link::closed_by_peer);
    link->handle({[this, neighbour](std::string_view message) { receive(neighbour, message); },
                  [this, neighbour](const std::string& why) { lose(neighbour, why); }});
    for (Link::Message& message : std::exchange(entry.unsent, {}))
        link->send(std::move(message));
    if (link_timeout_ && !heartbeat_timer_.active())
        heartbeat_timer_.start(*link_timeout_ / beats_per_timeout);
}

bool Tree::is_linked(Vertex neighbour) const {
    const auto found = neighbours_.find(neighbour);
    return found != neighbours_.end() && found->second.link && !found->second.is_lost;
}

bool Tree::has_all_children() const {
    return std::ranges::all_of(position_.children, [this](const TreeShape::Subtree& child) {
        const auto found = neighbours_.find(child.top);
        return found != neighbours_.end() && found->second.link;
    });
}

std::optional<NodeAddress> Tree::address() const {
    for (const auto& [vertex, neighbour] : neighbours_)
        if (neighbour.link && neighbour.link->open())
            return NodeAddress{local_address(neighbour.link->fd()), ports_.low, ports_.high};
    return std::nullopt;
}

void Tree::report(JobId job, const Report& report) {
    if (position_.parent)
        transmit(*position_.parent, compose(Kind::report, self(), job, report));
    else
        handlers_.on_report(self(), job, report);
}

void Tree::order(JobId job, const Order& order, const VertexSet& audience) {
    if (const std::vector<Vertex> children = children_toward(audience); !children.empty()) {
        const Link::Message message = compose(Kind::order, audience, job, order);
        for (const Vertex child : children)
            transmit(child, message);
    }
    if (audience.contains(self()))
        defer([this, job, order] { handle_order(job, order); });
}

void Tree::send(std::span<const Vertex> neighbours, JobId job,
                const std::shared_ptr<const std::string>& message) {
    Link::Message whole = compose(Kind::peer, job);
    whole.body = message;
    for (const Vertex neighbour : neighbours)
        transmit(neighbour, whole);
}

void Tree::ask(const Query& query, OnAnswer on_answer) {
    queries_.ask(query, std::move(on_answer));
}

void Tree::defer(Callback delivery) {
    own_messages_.push_back(std::move(delivery));
    own_messages_due_.start({});
}

void Tree::deliver_own_messages() {
    while (!own_messages_.empty()) {
        const Callback delivery = std::move(own_messages_.front());
        own_messages_.pop_front();
        if (!own_messages_.empty())
            own_messages_due_.start({}); // delivers the rest if this delivery throws
        delivery();
    }
}

bool Tree::transmit(Vertex vertex, Link::Message message) {
    Neighbour& neighbour = neighbours_[vertex];
    if (neighbour.is_lost)
        return false;
    if (neighbour.link)
        neighbour.link->send(std::move(message));
    else
        neighbour.unsent.push_back(std::move(message));
    return true;
}

void Tree::transmit_to_all(const Link::Message& message) {
    for (const auto& [vertex, neighbour] : neighbours_)
        if (neighbour.link)
            transmit(vertex, message);
}

std::vector<Vertex> Tree::children_toward(const VertexSet& audience) const {
    std::vector<Vertex> children;
    for (const TreeShape::Subtree& child : position_.children)
        if (audience.overlaps(vertices_of(child)))
            children.push_back(child.top);
    return children;
}

void Tree::receive(Vertex from, std::string_view message) {
    deliver_own_messages(); // a neighbour may be acting on an order still queued for this shell
    wire::Reader reader(message);
    const auto kind = reader.take<Kind>();
    switch (kind) {
    case Kind::heartbeat:
        return;
    case Kind::stopping:
    case Kind::resumed:
        neighbours_.at(from).is_stopped = kind == Kind::stopping;
        if (link_timeout_)
            neighbours_.at(from).link->probe_peer_machine(*link_timeout_);
        return;
    case Kind::peer: {
        const auto job = reader.take<JobId>();
        return handlers_.on_peer_message(from, job, reader.take<PeerMessage>());
    }
    case Kind::report: {
        if (position_.parent) {
            transmit(*position_.parent, {std::string(message), nullptr});
            return;
        }
        const auto origin = reader.take<Vertex>();
        const auto job = reader.take<JobId>();
        return handlers_.on_report(origin, job, reader.take<Report>());
    }
    case Kind::order: {
        const auto audience = reader.take<VertexSet>();
        const auto job = reader.take<JobId>();
        for (const Vertex child : children_toward(audience))
            transmit(child, {std::string(message), nullptr});
        if (audience.contains(self()))
            handle_order(job, reader.take<Order>());
        return;
    }
    case Kind::query:
        return queries_.receive(from, reader.take<QueryMessage>());
    }
    throw wire::Malformed();
}

void Tree::handle_order(JobId job, const Order& order) {
    if (const auto* cut = std::get_if<order::Disconnect>(&order))
        disconnect(cut->child);
    else
        handlers_.on_order(job, order);
}

void Tree::disconnect(Vertex vertex) {
    Neighbour& neighbour = neighbours_[vertex];
    neighbour.is_lost = true;
    neighbour.unsent.clear();
    if (neighbour.link)
        neighbour.link->close();
    queries_.neighbour_lost(vertex);
}

// The loss is reported first, so that the root knows its cause when an answer lacks that shell.
void Tree::lose(Vertex vertex, const std::string& why) {
    neighbours_.at(vertex).is_lost = true;
    if (vertex == position_.parent)
        handlers_.on_orphaned();
    else
        report(no_job, report::Lost{vertex, why + handlers_.last_output(vertex)});
    disconnect(vertex);
}

void Tree::announce_stop() {
    is_stopping_ = true;
    transmit_to_all(compose(Kind::stopping));
}

void Tree::announce_resumption() {
    is_stopping_ = false;
    transmit_to_all(compose(Kind::resumed));
}

void Tree::send_heartbeats() {
    const Duration timeout = link_timeout_.value_or(Duration());
    heartbeat_timer_.start(timeout / beats_per_timeout);
    const Link::Message heartbeat = compose(Kind::heartbeat);
    for (const auto& [vertex, neighbour] : neighbours_) {
        if (!neighbour.link || neighbour.is_lost || neighbour.is_stopped)
            continue;
        neighbour.link->send(heartbeat);
        if (!is_stopping_ && neighbour.link->count_silence() > beats_per_timeout)
            lose(vertex,
                 "the link was silent for " + duration_text(timeout) + " (-o link-timeout)");
    }
}

} // namespace jobshell
