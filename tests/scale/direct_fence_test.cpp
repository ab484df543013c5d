// Every node's DirectRound, on a faulty network, with the shells' FenceRelays behind them.

#include "network.hpp"
#include "pmix_server/native/shared/direct_round.hpp"

#include <catch2/catch.hpp>

#include <numeric>

namespace jobshell::test {
namespace {

using native::Datagram;
using native::DirectRound;
using native::DirectRoutes;

// One rank on each node, which goes through its rounds as fast as it can.
class DirectJob {
public:
    // Each is one in so many, or never if 0.
    struct Faults {
        unsigned lost = 0;
        unsigned late = 0;
        unsigned repeated = 0;
        unsigned forged = 0;
        unsigned stopped = 0; // a leader, before it handles a datagram
    };

    DirectJob(uint32_t nodes, uint64_t rounds, Faults faults, unsigned seed)
        : rounds_(rounds), faults_(faults), random_(seed), layout_(one_rank_on_each(nodes)),
          nodes_(nodes), network_(TreeShape(nodes, std::nullopt, 2 + seed % 31), layout_, seed,
                                  [this](NodeId node, const FenceStep& step) {
                                      ++relay_releases;
                                      release(node, step.id.round, step.data);
                                  }) {
        network_.on_relay_request = [this](NodeId node, const FenceId& id) {
            ++relay_requests;
            nodes_[node].due.insert(id.round);
            enter_due_rounds(node);
        };
        for (NodeId node = 0; node < nodes; ++node) {
            nodes_[node].routes = DirectRoutes::of(
                node, nodes, std::string(native::direct_key_size, 'k'), [](NodeId) { return ""; });
            network_.after(random_() % 100, [this, node] { enter(node); });
        }
    }

    // Returns the number of messages between shells.
    uint64_t run() {
        const uint64_t messages = network_.run().messages;
        CHECK(std::ranges::all_of(nodes_,
                                  [&](const Node& node) { return node.released == rounds_; }));
        CHECK(relay_releases == relay_requests); // so no shell is left with half a round
        return messages;
    }

    uint64_t datagrams = 0;
    uint64_t relay_requests = 0;
    uint64_t relay_releases = 0;

private:
    static constexpr uint64_t patience = 5'000;

    struct Node {
        DirectRoutes routes;
        uint64_t entered = 0;
        uint64_t released = 0;
        std::optional<DirectRound> leader;
        std::vector<std::string> socket; // what came while nobody led
        std::set<uint64_t> due;
    };

    static Layout one_rank_on_each(uint32_t nodes) {
        std::vector<NodeId> node_of_each_rank(nodes);
        std::iota(node_of_each_rank.begin(), node_of_each_rank.end(), 0);
        return Layout(node_of_each_rank);
    }

    bool happens(unsigned one_in) { return one_in != 0 && random_() % one_in == 0; }
    FenceId fence(uint64_t round) const {
        return {FrontEndKind::native, RankSet::range(0, nodes_.size()), round};
    }

    // At most 26 nodes contribute, each a letter of its own, in upper case in odd rounds.
    std::string contribution(NodeId node, uint64_t round) const {
        const size_t stride = nodes_.size() / 26 + 1;
        return node % stride == 0
                   ? std::string(1, static_cast<char>((round % 2 != 0 ? 'A' : 'a') + node / stride))
                   : "";
    }

    void enter(NodeId id) {
        Node& node = nodes_[id];
        const uint64_t round = ++node.entered;
        ++arrivals_[round];
        data_[round] += contribution(id, round);
        enter_due_rounds(id);
        node.leader.emplace(node.routes, round, contribution(id, round),
                            [this](const DirectRoutes::Neighbour& to, std::string_view bytes) {
                                send(to.node, std::string(bytes));
                            });
        for (const std::string& bytes : std::exchange(node.socket, {}))
            receive(id, bytes);
        network_.after(patience, [this, id, round] {
            if (nodes_[id].released < round)
                network_.request_relay(id, fence(round));
        });
    }

    void enter_due_rounds(NodeId id) {
        for (std::set<uint64_t>& due = nodes_[id].due;
             !due.empty() && *due.begin() <= nodes_[id].entered; due.erase(due.begin()))
            network_.enter(id, {fence(*due.begin()), contribution(id, *due.begin())});
    }

    void send(NodeId to, const std::string& bytes) {
        ++datagrams;
        const auto deliver = [&](const std::string& copy, uint64_t longest) {
            network_.after(random_() % longest, [this, to, copy] { receive(to, copy); });
        };
        if (!happens(faults_.lost))
            deliver(bytes, happens(faults_.late) ? 4 * patience : 100);
        if (happens(faults_.repeated))
            deliver(bytes, happens(2) ? 4 * patience : 100);
        if (happens(faults_.forged))
            deliver(Datagram{Datagram::Kind::release, 0, nodes_[to].released + 1}.seal(
                        std::string(native::direct_key_size, 'f')),
                    10);
    }

    void receive(NodeId id, const std::string& bytes) {
        Node& node = nodes_[id];
        if (happens(faults_.stopped))
            node.leader.reset();
        if (!node.leader)
            return node.socket.push_back(bytes);
        node.leader->receive(bytes);
        if (node.leader->is_released())
            release(id, node.entered, node.leader->data());
    }

    void release(NodeId id, uint64_t round, std::string data) {
        Node& node = nodes_[id];
        if (round <= node.released)
            return;
        std::ranges::sort(data);
        std::ranges::sort(data_[round]);
        if (round != ++node.released || arrivals_[round] != nodes_.size() || data != data_[round])
            FAIL("node " << id << " left round " << round << " early, or with other data");
        node.leader.reset();
        if (round < rounds_)
            network_.after(random_() % 100, [this, id] { enter(id); });
    }

    uint64_t rounds_;
    Faults faults_;
    std::mt19937 random_;
    Layout layout_;
    std::vector<Node> nodes_;
    Network network_;
    std::map<uint64_t, size_t> arrivals_; // by round
    std::map<uint64_t, std::string> data_;
};

} // namespace

TEST_CASE("a direct fence on 10,000 nodes takes two datagrams a node, and no shell", "[scale]") {
    DirectJob job(10'000, 2, {.repeated = 10, .forged = 10}, 30);
    CHECK(job.run() == 0);
    CHECK(job.datagrams == 2 * 2 * 9'999);
}

TEST_CASE("when 10,000 nodes all ask for the relay, it takes four messages a shell", "[scale]") {
    DirectJob job(10'000, 1, {.lost = 1}, 30);
    CHECK(job.run() == 4 * 10'000);
}

TEST_CASE("direct fences survive faults on 10,000 nodes", "[scale]") {
    DirectJob job(10'000, 3, {10'000, 10'000, 10, 10, 10'000}, 30);
    CHECK(job.run() > 0);
}

TEST_CASE("direct fences survive faults in jobs of any size", "[scale]") {
    uint64_t relayed = 0;
    for (unsigned seed = 0; seed < 60; ++seed) {
        CAPTURE(seed);
        const uint32_t nodes = 2 + seed * 7 % 70;
        DirectJob job(nodes, 20, {8 * nodes, 8 * nodes, 3, 3, 8 * nodes}, seed);
        job.run();
        relayed += job.relay_requests / nodes;
    }
    CHECK(relayed > 60);
    CHECK(relayed < 60 * 19);
}

} // namespace jobshell::test
