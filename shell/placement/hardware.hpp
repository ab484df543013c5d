#pragma once

#include "shell/model/placement_request.hpp"
#include "shell/placement/cpu_set.hpp"

namespace jobshell {

// The part of a node that jobshell was given.
class Hardware {
public:
    // `cores`, unless it is empty, narrows that to some of its cores. Hardware threads are
    // listed core by core, unless `kernel_order` is set.
    explicit Hardware(hwloc_topology_t topology, const std::vector<uint32_t>& cores = {},
                      bool kernel_order = false);

    bool is_this_machine() const { return hwloc_topology_is_thissystem(topology_) != 0; }

    const CpuSet& usable() const { return usable_; }

    // The usable CPUs of each core, socket and so on. No two overlap, and together they are all.
    const std::vector<CpuSet>& parts(Level level) const {
        return parts_.at(static_cast<size_t>(level));
    }

    // The parts that `cpus` touch: their indexes, and all their CPUs.
    std::vector<size_t> touched(const CpuSet& cpus, Level level) const;
    CpuSet widened(const CpuSet& cpus, Level level) const;

    // hwloc's numbers for the objects that `cpus` touch.
    CpuSet logical_indexes(const CpuSet& cpus, hwloc_obj_type_t type) const;

    // PMIx's locality string: at each level, the logical indexes of the objects that `cpus` touch.
    std::string locality(const CpuSet& cpus) const;

    // The OS numbers of the NUMA nodes that hold the main memory of `cpus`.
    std::vector<unsigned> memory_nodes(const CpuSet& cpus) const;

    // The CPUs beside a device such as mlx5_0, or for "auto" the first InfiniBand card. Empty if
    // there is none.
    CpuSet beside_device(const std::string& name) const;

private:
    std::vector<CpuSet> divide(std::initializer_list<hwloc_obj_type_t> types) const;

    hwloc_topology_t topology_;
    CpuSet usable_;
    std::vector<std::vector<CpuSet>> parts_; // by Level
};

} // namespace jobshell
