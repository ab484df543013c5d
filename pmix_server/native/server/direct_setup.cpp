#include "pmix_server/native/server/direct_setup.hpp"

#include "support/libc.hpp"

#include <netdb.h>
#include <netinet/in.h>

namespace jobshell::native {
namespace {

// MPI_Init and MPI_Finalize take up to three fences, too few to repay the set-up.
constexpr uint64_t offer_round = 4;
// The first datagram to a node may wait for its hardware address, while fences go on.
constexpr uint64_t last_probe_round = 64;
constexpr unsigned most_datagrams_read = 4096; // per read, in case a stranger floods the port

struct Offer {
    NodeId node = 0;
    std::string address;
    uint16_t port = 0; // 0 if the node has none
    std::string key;   // from node 0
};

// Empty if a socket of this family cannot reach the address.
std::string socket_address(int family, const std::string& numeric, uint16_t port) {
    const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV | AI_V4MAPPED,
                         .ai_family = family,
                         .ai_socktype = SOCK_DGRAM};
    addrinfo* found = nullptr;
    if (getaddrinfo(numeric.c_str(), std::to_string(port).c_str(), &hints, &found) != 0)
        return {};
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, freeaddrinfo);
    return {reinterpret_cast<const char*>(found->ai_addr), found->ai_addrlen};
}

// Returns the port, or 0 if none of the range is free.
uint16_t bind_in_range(int socket, int family, const NodeAddress& own) {
    for (uint32_t port = own.lowest_port; port <= own.highest_port; ++port) {
        const std::string address = socket_address(family, own.numeric, port);
        sockaddr_in6 bound{}; // both families keep the port in the same place
        socklen_t size = sizeof bound;
        if (bind(socket, reinterpret_cast<const sockaddr*>(address.data()), address.size()) == 0 &&
            getsockname(socket, reinterpret_cast<sockaddr*>(&bound), &size) == 0)
            return ntohs(bound.sin6_port);
        if (errno != EADDRINUSE && errno != EACCES)
            break;
    }
    return 0;
}

std::vector<DirectRoutes::Neighbour> neighbours_in(const DirectRoutes& routes) {
    std::vector<DirectRoutes::Neighbour> neighbours = routes.children;
    if (routes.parent)
        neighbours.push_back(*routes.parent);
    return neighbours;
}

} // namespace

DirectSetup::DirectSetup(Namespace& nspace, Control& control, Values& values)
    : nspace_(nspace), control_(control), values_(values) {
    constexpr int type = SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK;
    socket_ = Fd(::socket(family_, type, 0));
    if (const int off = 0; socket_) {
        setsockopt(socket_.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    } else {
        family_ = AF_INET;
        socket_ = Fd(checked(::socket(family_, type, 0), "cannot make a socket"));
    }
}

// Every node must enter the same gathers in each round. The top shell has the offers at once if it
// is the last to arrive, but it too asks about probes only in the next round.
void DirectSetup::advance(uint64_t round) {
    if (round == offer_round)
        return gather(make_offer(), [this](std::string_view offers) { take_offers(offers); });
    if (!routes_ || round > last_probe_round)
        return;
    receive_probes();
    gather(awaited_probes_.empty() ? "" : "!", [this, round](std::string_view objections) {
        if (!objections.empty())
            return send_probes();
        values_.share(direct_routes_key, wire::encode(*routes_));
        control_.first_direct_round = *(first_direct_round_ = round + 1);
    });
}

// Links keep their order, so on every node this gather completes before the next round does.
void DirectSetup::gather(std::string data, std::function<void(std::string_view)> then) {
    Collective collective{.front_end = FrontEndKind::native, .tag = "direct fences"};
    collective.procs[nspace_.job().id] = nspace_.everyone();
    Arrival arrival{.job = nspace_.job().id, .lists_own_waits = true};
    arrival.data = std::move(data);
    arrival.then = [on_data = std::move(then)](const CollectiveResult& result) {
        if (result.status == CallStatus::done)
            on_data(result.data);
    };
    nspace_.exchange().collectives().enter(collective, std::move(arrival));
}

std::string DirectSetup::make_offer() {
    Offer offer{nspace_.job().node};
    if (const std::optional<NodeAddress> own = nspace_.exchange().host().address()) {
        offer.address = own->numeric;
        offer.port = bind_in_range(socket_.get(), family_, *own);
    }
    if (offer.node == 0) {
        offer.key.resize(direct_key_size);
        checked(libc::random_bytes(offer.key.data(), offer.key.size()), "cannot get random bytes");
    }
    return wire::encode(offer);
}

void DirectSetup::take_offers(std::string_view data) {
    std::vector<Offer> offers(nspace_.job().hosts.size());
    for (wire::Reader reader(data); !reader.rest().empty();) {
        const auto offer = reader.take<Offer>();
        if (offer.port == 0)
            return;
        offers.at(offer.node) = offer;
    }
    routes_ = DirectRoutes::of(nspace_.job().node, offers.size(), offers[0].key, [&](NodeId node) {
        return socket_address(family_, offers[node].address, offers[node].port);
    });
    for (const DirectRoutes::Neighbour& neighbour : neighbours_in(*routes_))
        awaited_probes_.insert(neighbour.node);
    send_probes();
}

void DirectSetup::send_probes() const {
    const std::string probe = Datagram{Datagram::Kind::probe, routes_->node}.seal(routes_->key);
    for (const DirectRoutes::Neighbour& to : neighbours_in(*routes_))
        to.send(socket_.get(), probe);
}

void DirectSetup::receive_probes() {
    std::array<char, 64> bytes{};
    for (unsigned count = 0; count < most_datagrams_read; ++count) {
        const ssize_t size = recv(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
        if (size < 0)
            return;
        if (const auto probe =
                Datagram::open({bytes.data(), static_cast<size_t>(size)}, routes_->key))
            awaited_probes_.erase(probe->sender);
    }
}

} // namespace jobshell::native
