#pragma once

#include "shell/placement/cpu_set.hpp"

#include <functional>
#include <map>
#include <optional>

namespace jobshell {

// The GPUs that one task may choose from.
struct VisibleGpus {
    struct Gpu {
        std::string id;   // as the variable names it
        CpuSet near_cpus; // empty if unknown
    };

    std::string variable;
    bool inherited = false; // the list came from that variable
    std::vector<Gpu> gpus;
};

// A node's GPUs, numbered for each vendor in the order of the PCI bus.
class GpuInventory {
public:
    using Lookup = std::function<std::optional<std::string>(std::string_view name)>;

    explicit GpuInventory(hwloc_topology_t topology);

    // Those that a vendor's variable lists in the task's environment; with none set, all.
    VisibleGpus visible(const Lookup& lookup) const;

private:
    VisibleGpus listed(std::string_view variable, unsigned vendor, const std::string& list) const;

    std::map<unsigned, std::vector<CpuSet>> near_cpus_; // by PCI vendor, then by number
};

} // namespace jobshell
