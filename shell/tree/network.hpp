#pragma once

// TCP by numeric address alone, so that no shell waits for a name server.

#include "lua-free-config/port_range.hpp"
#include "support/error.hpp"
#include "support/fd.hpp"

#include <cstdint>
#include <vector>

namespace jobshell {

// Where a shell listens. Any of the addresses may be the one that a given node can reach.
struct Endpoint {
    uint16_t port = 0;
    std::vector<std::string> addresses;
    PortRange range; // the shells that connect to it listen in this range too

    std::string text() const; // "PORT@ADDRESS,ADDRESS", or "PORT:LOW:HIGH@..." with a range
    static Endpoint parse(std::string_view text);
};

// This machine's IPv4 and IPv6 addresses, on `interface` or else on all that lead outside.
std::vector<std::string> reachable_addresses(const std::string& interface);

// A socket that listens on all addresses of both families. If every port of the range is taken,
// the first returns none and the second throws.
Fd try_listen_in(PortRange range);
Fd listen_in(PortRange range);
Error no_free_port(PortRange range, const std::string& host);

uint16_t port_of(int socket);
// The numeric address of this end of a connection.
std::string local_address(int socket);

// Where other nodes reach the shell at the far end of `socket`: at the address that it connected
// from, and at its own addresses of the other IP family.
Endpoint endpoint_of_peer(int socket, uint16_t port, const std::vector<std::string>& own_addresses);

// Throws if it fails at once. Otherwise the socket becomes writable when the outcome is known.
Fd start_connect(const std::string& address, uint16_t port);

} // namespace jobshell
