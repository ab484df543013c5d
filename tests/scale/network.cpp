#include "network.hpp"

#include "support/wire.hpp"

#include <algorithm>

namespace jobshell::test {

Network::Network(const TreeShape& shape, const Layout& layout, unsigned seed, OnRelease on_release)
    : shape_(shape), random_(seed), on_release_(std::move(on_release)), links_(shape.size()),
      hops_(shape.size()) {
    for (Vertex self = 0; self < shape.size(); ++self)
        relays_.emplace_back(
            shape, self, layout,
            [this, self](Vertex to, const PeerMessage& message) { post(self, to, message); },
            [this, self](const FenceStep& step) {
                on_release_(shape_.node_of(self).value(), step);
            });
}

void Network::enter(NodeId node, const FenceStep& step) {
    post(shape_.vertex_of(node), shape_.vertex_of(node), step);
}

void Network::post(Vertex from, Vertex to, const PeerMessage& message) {
    // A release is the same on every link, and a copy for each would fill the memory.
    std::string bytes = wire::encode(message);
    if (!last_bytes_ || *last_bytes_ != bytes)
        last_bytes_ = std::make_shared<const std::string>(std::move(bytes));
    if (from != to) {
        ++traffic_.messages;
        traffic_.bytes += last_bytes_->size();
        links_[from].insert(to);
        links_.at(to).insert(from);
    }
    // Most delays are short, and a few outlast a whole fence.
    const uint64_t longest = random_() % 50 == 0 ? 10'000 : 100;
    if (!lost_.contains({from, to}))
        under_way_.emplace(now_ + random_() % longest,
                           Delivery{from, to, last_bytes_, from == to ? 0 : hops_[from] + 1});
}

Network::Traffic Network::run() {
    while (!under_way_.empty()) {
        const auto next = under_way_.extract(under_way_.begin());
        const Delivery& delivery = next.mapped();
        now_ = next.key();
        hops_[delivery.to] = std::max(hops_[delivery.to], delivery.hops);
        traffic_.hops = std::max(traffic_.hops, delivery.hops);
        auto step = std::get<FenceStep>(wire::decode<PeerMessage>(*delivery.bytes));
        if (delivery.from == delivery.to)
            relays_[delivery.to].enter(std::move(step));
        else
            relays_[delivery.to].receive(delivery.from, std::move(step));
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
