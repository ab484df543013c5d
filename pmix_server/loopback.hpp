#pragma once

// TCP on the loopback interface, for the clients that know no other way to reach their launcher.

#include "support/fd.hpp"

#include <cstdint>
#include <optional>

namespace jobshell {

struct LoopbackPort {
    Fd socket; // listens, and does not block
    uint16_t number = 0;

    std::string address() const { return "127.0.0.1:" + std::to_string(number); }
};

// Nothing if the interface is down.
std::optional<LoopbackPort> open_loopback_port();

enum class PeerUser : uint8_t {
    same,
    other,   // or a peer that has already hung up
    unknown, // the kernel has no sock_diag for TCP
};

// Who owns the far end of a connection that such a port has accepted. The kernel is asked, so
// nothing depends on what the caller says.
PeerUser peer_user(int connection);

void send_without_delay(int connection);

} // namespace jobshell
