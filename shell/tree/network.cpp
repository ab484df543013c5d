#include "shell/tree/network.hpp"

#include "shell/hosts/names.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

#include <net/if.h>
#include <netdb.h>

#include <map>
#include <memory>

namespace jobshell {
namespace {

using AddressInfo = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

AddressInfo parse_address(const std::string& address, uint16_t port) {
    const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (getaddrinfo(address.c_str(), std::to_string(port).c_str(), &hints, &found) != 0)
        throw Error("'" + printable(address) + "' is not a numeric address");
    return {found, freeaddrinfo};
}

Fd tcp_socket(int family) {
    return Fd(checked(socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                      "cannot make a socket"));
}

} // namespace

std::string Endpoint::text() const {
    return std::to_string(port) + "@" + join(addresses, ",");
}

Endpoint Endpoint::parse(std::string_view text) {
    const std::vector<std::string> parts = split(text, '@');
    const auto port = parts.size() == 2 ? parse_unsigned(parts[0]) : std::nullopt;
    if (!port || *port > UINT16_MAX || parts[1].empty())
        throw Error("'" + printable(text) + "' is not PORT@ADDRESS");
    return {static_cast<uint16_t>(*port), split(parts[1], ',')};
}

std::vector<std::string> reachable_addresses(const std::string& interface) {
    std::map<std::pair<bool, int>, std::vector<std::string>> best_first;
    for (const OwnAddress& own : own_addresses()) {
        const bool is_link_local = own.text.find('%') != std::string::npos;
        if ((own.flags & IFF_UP) != 0 && !is_link_local &&
            (interface.empty() || interface == own.interface || interface == own.text))
            best_first[{(own.flags & IFF_LOOPBACK) != 0, own.family}].push_back(own.text);
    }
    if (best_first.empty())
        throw Error(interface.empty() ? "this machine has no network address for other nodes"
                                      : "-o iface=" + printable(interface) +
                                            " names no interface that is up and has an address");
    return best_first.begin()->second;
}

Fd bind_like(const std::string& address) {
    const AddressInfo model = parse_address(address, 0);
    Fd socket = tcp_socket(model->ai_family);
    const sockaddr_storage any{.ss_family = static_cast<sa_family_t>(model->ai_family)};
    checked(bind(socket.get(), reinterpret_cast<const sockaddr*>(&any), model->ai_addrlen),
            "cannot bind a socket");
    return socket;
}

uint16_t port_of(int socket) {
    sockaddr_in6 address{}; // both families keep the port in the same place
    socklen_t size = sizeof address;
    checked(getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
    return ntohs(address.sin6_port);
}

std::string peer_address(int socket) {
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    getpeername(socket, reinterpret_cast<sockaddr*>(&address), &size);
    return address_text(reinterpret_cast<sockaddr*>(&address));
}

Fd begin_connecting(const std::string& address, uint16_t port) {
    const AddressInfo target = parse_address(address, port);
    Fd socket = tcp_socket(target->ai_family);
    std::ignore = connect(socket.get(), target->ai_addr, target->ai_addrlen);
    return socket;
}

} // namespace jobshell
