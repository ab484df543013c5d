#include "shell/tree/network.hpp"

#include "support/error.hpp"
#include "support/text.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include <array>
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

std::string address_text(const sockaddr* address) {
    std::array<char, NI_MAXHOST> text{};
    getnameinfo(address, sizeof(sockaddr_in6), text.data(), text.size(), nullptr, 0,
                NI_NUMERICHOST);
    return text.data();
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
    ifaddrs* first = nullptr;
    checked(getifaddrs(&first), "cannot list the network interfaces");
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);

    std::map<std::pair<bool, int>, std::vector<std::string>> best_first;
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
        const int family = entry->ifa_addr != nullptr ? entry->ifa_addr->sa_family : AF_UNSPEC;
        if ((family != AF_INET && family != AF_INET6) || (entry->ifa_flags & IFF_UP) == 0)
            continue;
        const std::string address = address_text(entry->ifa_addr);
        const bool is_link_local = address.find('%') != std::string::npos;
        if (!is_link_local &&
            (interface.empty() || interface == entry->ifa_name || interface == address))
            best_first[{(entry->ifa_flags & IFF_LOOPBACK) != 0, family}].push_back(address);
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
