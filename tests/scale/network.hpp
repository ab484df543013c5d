#pragma once

#include "pmix_server/exchange/fence_relay.hpp"

#include <deque>
#include <memory>
#include <random>
#include <set>

namespace jobshell::test {

constexpr uint32_t ranks_per_node = 42;

// Every shell's FenceRelay, joined by links that give each message a random delay. So messages
// overtake each other, even on one link, which is more than TCP would do.
class Network {
public:
    struct Traffic {
        uint64_t messages = 0;
        uint64_t bytes = 0;
        uint32_t hops = 0; // the longest chain of messages, each sent because of the one before
    };
    using OnRelease = std::function<void(NodeId, const FenceStep&)>;

    Network(const TreeShape& shape, const Layout& layout, unsigned seed, OnRelease on_release);

    // The node's ranks are all in, after a random delay.
    void enter(NodeId node, const FenceStep& step);
    void request_relay(NodeId node, const FenceId& id) {
        shells_[shape_.vertex_of(node)].relay.request(1, id);
    }
    std::function<void(NodeId, const FenceId&)> on_relay_request;
    // For what happens outside the shells.
    void after(uint64_t delay, std::function<void()> event) {
        under_way_.emplace(now_ + delay, std::move(event));
    }
    // Messages between this shell and its parent vanish, in one direction.
    void lose_link_up(Vertex child) { lost_.emplace(child, parent_of(child)); }
    void lose_link_down(Vertex child) { lost_.emplace(parent_of(child), child); }

    // Until nothing is under way.
    Traffic run();
    // Of any one shell, among those that have carried a message.
    size_t most_links() const;

private:
    struct Delivery {
        Vertex from;
        Vertex to; // the same, for a node's own arrival
        std::shared_ptr<const std::string> bytes;
        uint32_t hops;
    };

    class Shell final : public FenceRelay::Host {
    public:
        Shell(Network& network, Vertex self)
            : network_(network), position_(network.shape_.position_of(self)) {}

        const TreeShape::Position& position() override { return position_; }
        FenceRelay::Shells shells_of(JobId job, const FenceId& id) override;
        void multicast(const std::vector<Vertex>& neighbours, JobId job,
                       const EncodedMessage& message) override;
        void release(JobId job, const FenceId& id, std::string_view data) override;
        void on_request(JobId job, const FenceId& id) override;

        FenceRelay relay{*this};

    private:
        Network& network_;
        TreeShape::Position position_;
    };

    Vertex parent_of(Vertex child) const { return shape_.position_of(child).parent.value(); }
    void deliver(const Delivery& delivery);
    void post(Vertex from, Vertex to, const EncodedMessage& message);

    TreeShape shape_;
    const Layout& layout_;
    std::mt19937 random_;
    OnRelease on_release_;
    std::deque<Shell> shells_;
    std::map<RankSet, std::vector<Vertex>> shells_of_groups_;
    std::vector<std::set<Vertex>> links_;
    std::vector<uint32_t> hops_; // of the longest chain that has reached each shell
    std::set<std::pair<Vertex, Vertex>> lost_;
    std::multimap<uint64_t, std::function<void()>> under_way_; // by time of arrival
    std::shared_ptr<const std::string> last_bytes_;
    uint64_t now_ = 0;
    Traffic traffic_;
};

} // namespace jobshell::test
