#include "shell/tree/network.hpp"

#include "shell/hosts/names.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

#include <fmt/core.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>

#include <cstring>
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
    return Fd(socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

// Returns no socket if the port is taken or privileged.
Fd listen_on(uint16_t port) {
    Fd socket = tcp_socket(AF_INET6);
    const bool has_ipv6 = static_cast<bool>(socket);
    if (!has_ipv6)
        socket = tcp_socket(AF_INET);
    checked(socket.get(), "cannot make a socket");
    const int off = 0;
    const int on = 1;
    if (has_ipv6)
        setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    if (port != 0) // an earlier job's closed connections may still hold it
        setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);

    const AddressInfo any = parse_address(has_ipv6 ? "::" : "0.0.0.0", port);
    if (bind(socket.get(), any->ai_addr, any->ai_addrlen) == 0 &&
        listen(socket.get(), INT32_MAX) == 0)
        return socket;
    if (errno != EADDRINUSE && errno != EACCES)
        throw system_error("cannot listen for other nodes");
    return {};
}

std::string address_by(int (*get_name)(int, sockaddr*, socklen_t*), int socket) {
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    get_name(socket, reinterpret_cast<sockaddr*>(&address), &size);
    const std::string text = address_text(reinterpret_cast<sockaddr*>(&address));
    constexpr std::string_view ipv4_in_ipv6 = "::ffff:";
    return text.substr(text.starts_with(ipv4_in_ipv6) ? ipv4_in_ipv6.size() : 0);
}

bool is_ipv6(const std::string& address) {
    return address.find(':') != std::string::npos;
}

} // namespace

std::string Endpoint::text() const {
    const std::string ports = range.low == 0 ? "" : fmt::format(":{}:{}", range.low, range.high);
    return fmt::format("{}{}@{}", port, ports, join(addresses, ","));
}

Endpoint Endpoint::parse(std::string_view text) {
    const auto malformed = [&] { return Error("'" + printable(text) + "' is not PORT@ADDRESS"); };
    const std::vector<std::string> parts = split(text, '@');
    if (parts.size() != 2 || parts[1].empty())
        throw malformed();
    std::vector<uint16_t> ports;
    for (const std::string& word : split(parts[0], ':')) {
        const auto port = parse_unsigned(word);
        if (!port || *port > UINT16_MAX)
            throw malformed();
        ports.push_back(static_cast<uint16_t>(*port));
    }
    if (ports.size() != 1 && ports.size() != 3)
        throw malformed();
    ports.resize(3);
    return {ports[0], split(parts[1], ','), {ports[1], ports[2]}};
}

std::vector<std::string> reachable_addresses(const std::string& interface) {
    std::vector<std::string> outside;
    std::vector<std::string> loopback;
    for (const OwnAddress& own : own_addresses()) {
        const bool is_link_local = own.text.find('%') != std::string::npos;
        if ((own.flags & IFF_UP) != 0 && !is_link_local &&
            (interface.empty() || interface == own.interface || interface == own.text))
            ((own.flags & IFF_LOOPBACK) != 0 ? loopback : outside).push_back(own.text);
    }
    if (outside.empty() && loopback.empty())
        throw Error(interface.empty() ? "this machine has no network address for other nodes"
                                      : "-o iface=" + printable(interface) +
                                            " names no interface that is up and has an address");
    return outside.empty() ? loopback : outside;
}

Fd try_listen_in(PortRange range) {
    for (uint32_t port = range.low; port <= range.high; ++port)
        if (Fd socket = listen_on(static_cast<uint16_t>(port)))
            return socket;
    return {};
}

Fd listen_in(PortRange range) {
    Fd socket = try_listen_in(range);
    if (!socket)
        throw no_free_port(range, machine_name());
    return socket;
}

Error no_free_port(PortRange range, const std::string& host) {
    if (range.low == 0)
        return Error("no TCP port is free on " + host);
    return Error(
        fmt::format("no port of {}-{} is free on {} (-o ports)", range.low, range.high, host));
}

uint16_t port_of(int socket) {
    sockaddr_in6 address{}; // both families keep the port in the same place
    socklen_t size = sizeof address;
    checked(getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
    return ntohs(address.sin6_port);
}

std::string local_address(int socket) {
    return address_by(getsockname, socket);
}

Endpoint endpoint_of_peer(int socket, uint16_t port,
                          const std::vector<std::string>& own_addresses) {
    Endpoint endpoint;
    endpoint.port = port;
    endpoint.addresses.push_back(address_by(getpeername, socket));
    for (const std::string& address : own_addresses)
        if (is_ipv6(address) != is_ipv6(endpoint.addresses[0]))
            endpoint.addresses.push_back(address);
    return endpoint;
}

Fd start_connect(const std::string& address, uint16_t port) {
    const AddressInfo target = parse_address(address, port);
    Fd socket = tcp_socket(target->ai_family);
    if (!socket ||
        (connect(socket.get(), target->ai_addr, target->ai_addrlen) < 0 && errno != EINPROGRESS))
        throw Error(strerror(errno));
    return socket;
}

} // namespace jobshell
