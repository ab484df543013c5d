#include "pmix_server/native/shared/direct_round.hpp"

#include "pmix_server/exchange/tree_shape.hpp"
#include "support/error.hpp"

#include <endian.h>
#include <sodium.h>
#include <sys/socket.h>

#include <cstring>

namespace jobshell::native {
namespace {

// A datagram is its nonce, its encrypted data and a tag.
constexpr size_t nonce_size = crypto_aead_chacha20poly1305_ietf_NPUBBYTES;
constexpr size_t tag_size = crypto_aead_chacha20poly1305_ietf_ABYTES;
constexpr unsigned kind_bits = 2;
static_assert(nonce_size == sizeof(uint64_t) + sizeof(NodeId));
static_assert(direct_key_size == crypto_aead_chacha20poly1305_ietf_KEYBYTES);
static_assert(max_datagram_size >= nonce_size + max_direct_data + tag_size);

const unsigned char* usable_key(const std::string& key) {
    static const bool has_sodium = sodium_init() >= 0;
    if (!has_sodium || key.size() != direct_key_size)
        throw Error("cannot seal a fence's datagrams");
    return reinterpret_cast<const unsigned char*>(key.data());
}

} // namespace

void DirectRoutes::Neighbour::send(int socket, std::string_view datagram) const {
    sendto(socket, datagram.data(), datagram.size(), MSG_DONTWAIT,
           reinterpret_cast<const sockaddr*>(address.data()), address.size());
}

DirectRoutes DirectRoutes::of(NodeId node, uint32_t nodes, std::string key,
                              const std::function<std::string(NodeId)>& address_of) {
    const TreeShape::Position position = TreeShape(nodes, 0, direct_fanout).position_of(node);
    DirectRoutes routes;
    routes.key = std::move(key);
    routes.node = node;
    if (position.parent)
        routes.parent = {*position.parent, address_of(*position.parent)};
    for (const TreeShape::Subtree& child : position.children)
        routes.children.push_back({child.top, address_of(child.top)});
    return routes;
}

std::string Datagram::seal(const std::string& key) const {
    std::string bytes(nonce_size + data.size() + tag_size, '\0');
    auto* const nonce = reinterpret_cast<unsigned char*>(bytes.data());
    const uint64_t step = htole64(round << kind_bits | static_cast<uint64_t>(kind));
    const NodeId node = htole32(sender);
    std::memcpy(nonce, &step, sizeof step);
    std::memcpy(nonce + sizeof step, &node, sizeof node);
    crypto_aead_chacha20poly1305_ietf_encrypt(
        nonce + nonce_size, nullptr, reinterpret_cast<const unsigned char*>(data.data()),
        data.size(), nullptr, 0, nullptr, nonce, usable_key(key));
    return bytes;
}

std::optional<Datagram> Datagram::open(std::string_view bytes, const std::string& key) {
    if (bytes.size() < nonce_size + tag_size)
        return std::nullopt;
    const auto* const nonce = reinterpret_cast<const unsigned char*>(bytes.data());
    std::string data(bytes.size() - nonce_size - tag_size, '\0');
    if (crypto_aead_chacha20poly1305_ietf_decrypt(
            reinterpret_cast<unsigned char*>(data.data()), nullptr, nullptr, nonce + nonce_size,
            bytes.size() - nonce_size, nullptr, 0, nonce, usable_key(key)) != 0)
        return std::nullopt;
    uint64_t step = 0;
    NodeId node = 0;
    std::memcpy(&step, nonce, sizeof step);
    std::memcpy(&node, nonce + sizeof step, sizeof node);
    step = le64toh(step);
    return Datagram{static_cast<Kind>(step % (1U << kind_bits)), le32toh(node), step >> kind_bits,
                    std::move(data)};
}

DirectRound::DirectRound(const DirectRoutes& routes, uint64_t round, std::string data, Send send)
    : routes_(routes), round_(round), data_(std::move(data)), send_(std::move(send)) {
    awaited_children_.reserve(routes.children.size());
    for (const DirectRoutes::Neighbour& child : routes.children)
        awaited_children_.push_back(child.node);
    if (awaited_children_.empty())
        on_subtree_arrived();
}

void DirectRound::receive(std::string_view bytes) {
    std::optional<Datagram> datagram = Datagram::open(bytes, routes_.key);
    if (!datagram || datagram->round != round_ || is_released_)
        return;
    if (datagram->kind == Datagram::Kind::arrival &&
        std::erase(awaited_children_, datagram->sender) > 0) {
        data_ += datagram->data;
        if (awaited_children_.empty())
            on_subtree_arrived();
    } else if (datagram->kind == Datagram::Kind::release) {
        data_ = std::move(datagram->data);
        release(bytes);
    }
}

void DirectRound::on_subtree_arrived() {
    if (routes_.parent)
        send_(*routes_.parent,
              Datagram{Datagram::Kind::arrival, routes_.node, round_, data_}.seal(routes_.key));
    else
        release(Datagram{Datagram::Kind::release, routes_.node, round_, data_}.seal(routes_.key));
}

// Node 0 seals the release, and the others pass it on as it is.
void DirectRound::release(std::string_view sealed) {
    is_released_ = true;
    for (const DirectRoutes::Neighbour& child : routes_.children)
        send_(child, sealed);
}

} // namespace jobshell::native
