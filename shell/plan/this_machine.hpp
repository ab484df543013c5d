#pragma once

#include "shell/placement/placement.hpp"

#include <map>

namespace jobshell {

// This machine's hardware, which planning takes the other hosts to have where nothing says
// otherwise. It is looked at only when asked about.
class ThisMachine {
public:
    uint32_t count(Level level) {
        const auto [entry, is_new] = counts_.try_emplace(level);
        if (is_new)
            entry->second = count_objects(topology_, level);
        return entry->second;
    }
    static uint32_t gpus(const Environment& environment) {
        Topology with_devices(true);
        return count_node(with_devices, environment).gpus;
    }
    Topology& topology() { return topology_; }

private:
    Topology topology_{false};
    std::map<Level, uint32_t> counts_;
};

} // namespace jobshell
