#include "shell/tree/tree.hpp"

#include "support/wire.hpp"

namespace jobshell {
namespace {

enum class Kind : uint8_t { heartbeat, peer, report, order };

// Silence is counted in a shell's own beats, so time for which it was stopped does not count.
constexpr unsigned beats_per_timeout = 5;

template <class... Parts>
std::string compose(Kind kind, const Parts&... parts) {
    wire::Writer writer;
    writer.put(kind);
    (writer.put(parts), ...);
    return std::move(writer.bytes);
}

} // namespace

Tree::Tree(EventLoop& loop, const TreeShape& shape, Vertex self,
           std::optional<Duration> link_timeout, Handlers handlers)
    : position_(shape.position_of(self)), link_timeout_(link_timeout),
      handlers_(std::move(handlers)), own_orders_due_(loop, [this] { deliver_own_orders(); }),
      heart_(loop, [this] { beat(); }) {}

void Tree::attach(Vertex neighbour, const std::shared_ptr<Link>& link) {
    links_[neighbour] = link;
    link->handle({[this, neighbour](std::string_view message) { receive(neighbour, message); },
                  [this, neighbour](const std::string& why) { lose(neighbour, why); }});
    if (link_timeout_ && !heart_.active())
        heart_.start(*link_timeout_ / beats_per_timeout);
}

void Tree::report(const Report& report) {
    if (position_.parent)
        transmit(*position_.parent, compose(Kind::report, position_.subtree.top, report));
    else
        handlers_.on_report(position_.subtree.top, report);
}

void Tree::order(const Order& order, std::optional<Vertex> addressee) {
    const Vertex self = position_.subtree.top;
    if (addressee != self && !links_.empty())
        pass_down(addressee, compose(Kind::order, addressee, order));
    if (addressee.value_or(self) == self) {
        own_orders_.push_back(order);
        own_orders_due_.start({});
    }
}

void Tree::deliver_own_orders() {
    if (own_orders_.empty())
        return;
    own_orders_due_.start({}); // for the rest, should one throw
    while (!own_orders_.empty()) {
        const Order order = std::move(own_orders_.front());
        own_orders_.pop_front();
        obey(order);
    }
}

void Tree::send(Vertex neighbour, const PeerMessage& message) {
    transmit(neighbour, compose(Kind::peer, message));
}

void Tree::transmit(Vertex neighbour, std::string_view message) {
    if (const auto link = links_.find(neighbour); link != links_.end())
        link->second->send(message);
}

void Tree::pass_down(std::optional<Vertex> addressee, std::string_view message) {
    for (const TreeShape::Subtree& child : position_.children)
        if (!addressee || child.contains(*addressee))
            transmit(child.top, message);
}

void Tree::receive(Vertex from, std::string_view message) {
    wire::Reader reader(message);
    switch (reader.take<Kind>()) {
    case Kind::heartbeat:
        return;
    case Kind::peer:
        return handlers_.on_peer_message(from, reader.take<PeerMessage>());
    case Kind::report: {
        if (position_.parent)
            return transmit(*position_.parent, message);
        const auto origin = reader.take<Vertex>();
        return handlers_.on_report(origin, reader.take<Report>());
    }
    case Kind::order: {
        const auto addressee = reader.take<std::optional<Vertex>>();
        pass_down(addressee, message);
        if (!addressee || addressee == position_.subtree.top)
            obey(reader.take<Order>());
        return;
    }
    }
    throw wire::Malformed();
}

void Tree::obey(const Order& order) {
    if (const auto* step = std::get_if<order::Step>(&order))
        suspended_ = *step == order::Step::suspend;
    handlers_.on_order(order);
}

void Tree::lose(Vertex neighbour, const std::string& why) {
    links_.at(neighbour)->close();
    if (neighbour == position_.parent)
        handlers_.on_orphaned(why);
    else
        report(report::Lost{neighbour, why});
}

void Tree::beat() {
    const Duration timeout = link_timeout_.value_or(Duration());
    heart_.start(timeout / beats_per_timeout);
    for (const auto& [neighbour, link] : links_) {
        if (!link->open() || (suspended_ && neighbour == 0)) // a stopped root is silent
            continue;
        link->send(compose(Kind::heartbeat));
        if (link->count_silence() > beats_per_timeout)
            lose(neighbour,
                 "the link was silent for " + duration_text(timeout) + " (-o link-timeout)");
    }
}

} // namespace jobshell
