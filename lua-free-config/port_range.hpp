#pragma once

#include <cstdint>
#include <tuple>

namespace jobshell {

// TCP ports, both ends included. The default stands for any port.
struct PortRange {
    uint16_t low = 0;
    uint16_t high = 0;

    bool operator==(const PortRange&) const = default;
    static auto fields(auto& self) { return std::tie(self.low, self.high); }
};

} // namespace jobshell
