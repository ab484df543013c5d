#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

namespace jobshell {

// A level of a node's hardware, from the smallest.
enum class Level : uint8_t { none, hwthread, core, numa, socket };

constexpr std::string_view level_name(Level level) {
    constexpr std::string_view names[] = {"none", "hwthread", "core", "numa", "socket"};
    return names[static_cast<size_t>(level)];
}

enum class MemoryPolicy : uint8_t { inherited, local, interleave };

struct NodeCounts {
    uint32_t cores = 0;
    uint32_t gpus = 0;

    bool operator==(const NodeCounts&) const = default;
    static auto fields(auto& self) { return std::tie(self.cores, self.gpus); }
};

// What one job of a pool holds on one node. The indexes count among the cores and the GPUs that the
// node's shell may use.
struct Share {
    std::vector<uint32_t> cores; // empty if the job is not confined
    std::vector<uint32_t> gpus;

    static auto fields(auto& self) { return std::tie(self.cores, self.gpus); }
};

// How tasks are laid on the hardware inside each node. Each app adds its own -c and -g.
struct PlacementRequest {
    Level map_by = Level::none;   // what tasks are dealt over; none for no preference
    std::optional<Level> bind_to; // if not stated, -c and `map_by` decide
    bool oversubscribe = false;   // bound tasks may share cores
    MemoryPolicy memory = MemoryPolicy::inherited;

    Level bind_level(uint32_t cores_per_task) const {
        return bind_to.value_or(cores_per_task > 0 ? Level::core : map_by);
    }
    static auto fields(auto& self) {
        return std::tie(self.map_by, self.bind_to, self.oversubscribe, self.memory);
    }
};

} // namespace jobshell
