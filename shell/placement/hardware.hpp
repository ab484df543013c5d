#pragma once

#include "shell/placement/cpu_set.hpp"
#include "shell/placement/request.hpp"

namespace jobshell {

// The part of a node that jobshell was given.
class Hardware {
public:
    // `cores`, unless it is empty, narrows that to some of its cores.
    explicit Hardware(hwloc_topology_t topology, const std::vector<uint32_t>& cores = {});

    const CpuSet& usable() const { return usable_; }

    // The usable CPUs of each core, socket and so on. No two overlap, and together they are all.
    const std::vector<CpuSet>& parts(Level level) const {
        return parts_.at(static_cast<size_t>(level));
    }

    // The parts that `cpus` touch, as one set.
    CpuSet widened(const CpuSet& cpus, Level level) const;

    // PMIx's locality string: at each level, the logical indexes of the objects that `cpus` touch.
    std::string locality(const CpuSet& cpus) const;

    // The OS numbers of the NUMA nodes that hold the main memory of `cpus`.
    std::vector<unsigned> memory_nodes(const CpuSet& cpus) const;

private:
    std::vector<CpuSet> divide(hwloc_obj_type_t type, hwloc_obj_type_t fallback) const;

    hwloc_topology_t topology_;
    CpuSet usable_;
    std::vector<std::vector<CpuSet>> parts_; // by Level
};

} // namespace jobshell
