#pragma once

// A direct fence is a whole-job fence that ranks pass among themselves, in sealed datagrams. The
// job's nodes form a tree of their own: arrivals climb to node 0, and the release descends.

#include "support/layout.hpp"

#include <functional>
#include <optional>
#include <string>

namespace jobshell::native {

constexpr uint32_t direct_fanout = 32;
constexpr size_t direct_key_size = 32;
// The limit for all nodes together; each has an equal share. Larger fences go through the shells.
constexpr size_t max_direct_data = 32 << 10;
constexpr size_t max_datagram_size = max_direct_data + 64;

// One node's place in the tree of a direct fence.
struct DirectRoutes {
    struct Neighbour {
        NodeId node = 0;
        std::string address; // a sockaddr

        // Does not wait, and reports no loss.
        void send(int socket, std::string_view datagram) const;
    };

    static DirectRoutes of(NodeId node, uint32_t nodes, std::string key,
                           const std::function<std::string(NodeId)>& address_of);

    std::string key; // per job, so that no task learns the tree's secret
    NodeId node = 0;
    std::optional<Neighbour> parent;
    std::vector<Neighbour> children;
};

struct Datagram {
    enum class Kind : uint8_t { probe, arrival, release };

    // These three fields form the nonce, so never seal two different `data` with the same three.
    Kind kind{};
    NodeId sender = 0;
    uint64_t round = 0;
    std::string data{};

    std::string seal(const std::string& key) const;
    static std::optional<Datagram> open(std::string_view bytes, const std::string& key);
};

// One node's part in one round, with no I/O. Nothing is sent twice: after a loss the round never
// completes here, and the caller turns to the shells.
class DirectRound {
public:
    using Send = std::function<void(const DirectRoutes::Neighbour&, std::string_view bytes)>;

    // Make it once all of the node's ranks have arrived. `data` is their contribution.
    DirectRound(const DirectRoutes& routes, uint64_t round, std::string data, Send send);

    // Ignores what is forged, repeated or of another round.
    void receive(std::string_view bytes);
    bool is_released() const { return is_released_; }
    // Once released: every node's contribution, end to end.
    const std::string& data() const { return data_; }

private:
    void on_subtree_arrived();
    void release(std::string_view sealed);

    const DirectRoutes& routes_;
    uint64_t round_;
    std::string data_;
    Send send_;
    std::vector<NodeId> awaited_children_;
    bool is_released_ = false;
};

} // namespace jobshell::native
