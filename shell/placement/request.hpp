#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>

namespace jobshell {

// A level of a node's hardware, from the smallest.
enum class Level : uint8_t { none, hwthread, core, numa, socket };

constexpr std::string_view level_name(Level level) {
    constexpr std::string_view names[] = {"none", "hwthread", "core", "numa", "socket"};
    return names[static_cast<size_t>(level)];
}

// How tasks are laid on the hardware inside each node. Each app adds its own -c and -g.
struct PlacementRequest {
    Level map_by = Level::none;   // what tasks are dealt over; none for no preference
    std::optional<Level> bind_to; // if not stated, -c and `map_by` decide
    bool oversubscribe = false;   // bound tasks may share cores

    static auto fields(auto& self) {
        return std::tie(self.map_by, self.bind_to, self.oversubscribe);
    }
};

} // namespace jobshell
