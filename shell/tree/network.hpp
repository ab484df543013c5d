#pragma once

// TCP by numeric address alone, so that no shell waits for a name server.

#include "support/fd.hpp"

#include <cstdint>
#include <tuple>
#include <vector>

namespace jobshell {

// Where a shell listens. Any of the addresses may be the one that a given node can reach.
struct Endpoint {
    uint16_t port = 0;
    std::vector<std::string> addresses;

    std::string text() const; // "PORT@ADDRESS,ADDRESS"
    static Endpoint parse(std::string_view text);
    static auto fields(auto& self) { return std::tie(self.port, self.addresses); }
};

// This machine's addresses of one family, on `interface` or else on all that lead outside.
std::vector<std::string> reachable_addresses(const std::string& interface);

// A socket that is bound to a free port, on all addresses of the same family as this one.
Fd bind_like(const std::string& address);
uint16_t port_of(int socket);
std::string peer_address(int socket);

// The connection is still under way on return. A failure shows when the socket is read.
Fd begin_connecting(const std::string& address, uint16_t port);

} // namespace jobshell
