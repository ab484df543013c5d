#include "network.hpp"

#include "support/wire.hpp"

#include <algorithm>

namespace jobshell::test {

FenceRelay::Shells Network::Shell::shells_of(JobId /*job*/, const FenceId& id) {
    std::vector<Vertex>& shells = network_.shells_of_groups_[id.group];
    if (shells.empty()) {
        std::set<Vertex> distinct;
        for (const Rank rank : id.group.list())
            distinct.insert(network_.shape_.vertex_of(network_.layout_.node_of(rank)));
        shells.assign(distinct.begin(), distinct.end());
    }
    return {shells, shells.front(), shells.back()};
}

void Network::Shell::multicast(const std::vector<Vertex>& neighbours, JobId /*job*/,
                               const EncodedMessage& message) {
    for (const Vertex neighbour : neighbours)
        network_.post(position_.subtree.top, neighbour, message);
}

void Network::Shell::release(JobId /*job*/, const FenceId& id, std::string_view data) {
    network_.on_release_(network_.shape_.node_of(position_.subtree.top).value(),
                         {id, std::string(data)});
}

void Network::Shell::on_request(JobId /*job*/, const FenceId& id) {
    network_.on_relay_request(network_.shape_.node_of(position_.subtree.top).value(), id);
}

Network::Network(const TreeShape& shape, const Layout& layout, unsigned seed, OnRelease on_release)
    : shape_(shape), layout_(layout), random_(seed), on_release_(std::move(on_release)),
      links_(shape.size()), hops_(shape.size()) {
    for (Vertex self = 0; self < shape.size(); ++self)
        shells_.emplace_back(*this, self);
}

void Network::enter(NodeId node, const FenceStep& step) {
    post(shape_.vertex_of(node), shape_.vertex_of(node),
         std::make_shared<const std::string>(wire::encode(PeerMessage(step))));
}

void Network::post(Vertex from, Vertex to, const EncodedMessage& message) {
    // A release is the same on every link, and a copy for each shell would fill the memory.
    if (!last_bytes_ || *last_bytes_ != *message)
        last_bytes_ = message;
    if (from != to) {
        ++traffic_.messages;
        traffic_.bytes += last_bytes_->size();
        links_[from].insert(to);
        links_.at(to).insert(from);
    }
    // Most delays are short, and a few outlast a whole fence.
    const uint64_t longest = random_() % 50 == 0 ? 10'000 : 100;
    const Delivery delivery{from, to, last_bytes_, from == to ? 0 : hops_[from] + 1};
    if (!lost_.contains({from, to}))
        after(random_() % longest, [this, delivery] { deliver(delivery); });
}

void Network::deliver(const Delivery& delivery) {
    hops_[delivery.to] = std::max(hops_[delivery.to], delivery.hops);
    traffic_.hops = std::max(traffic_.hops, delivery.hops);
    FenceRelay& relay = shells_[delivery.to].relay;
    auto message = wire::decode<PeerMessage>(*delivery.bytes);
    if (const auto* request = std::get_if<RelayRequest>(&message))
        relay.receive(delivery.from, 1, *request);
    else if (delivery.from == delivery.to)
        relay.enter(1, std::get<FenceStep>(std::move(message)));
    else
        relay.receive(delivery.from, 1, std::get<FenceStep>(std::move(message)));
}

Network::Traffic Network::run() {
    while (!under_way_.empty()) {
        const auto next = under_way_.extract(under_way_.begin());
        now_ = next.key();
        next.mapped()();
    }
    std::fill(hops_.begin(), hops_.end(), 0);
    return std::exchange(traffic_, {});
}

size_t Network::most_links() const {
    size_t most = 0;
    for (const std::set<Vertex>& links : links_)
        most = std::max(most, links.size());
    return most;
}

} // namespace jobshell::test
