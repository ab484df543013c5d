#pragma once

#include <cstdint>

namespace jobshell {

// TCP ports, both ends included. The default stands for any port.
struct PortRange {
    uint16_t low = 0;
    uint16_t high = 0;

    bool operator==(const PortRange&) const = default;
};

} // namespace jobshell
