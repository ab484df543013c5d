#pragma once

#include "shell/placement/cpu_set.hpp"

#include <functional>
#include <map>
#include <optional>
#include <string>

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

// A node's GPUs, numbered for each vendor in PCI order. Like the vendors' runtimes, it leaves out
// GPUs that a cgroup or a container hides from this process.
class GpuInventory {
public:
    using Lookup = std::function<std::optional<std::string>(std::string_view name)>;

    struct Device {
        CpuSet near_cpus;
        std::string uuid;              // without "GPU-"; empty if unknown
        std::optional<uint64_t> minor; // the N of /dev/nvidiaN
        std::string file;              // in /dev; empty if unknown
        uint32_t stacks = 1;           // of an Intel card; Level Zero counts each as a device
    };

    // The drivers' files in /proc, /sys and /dev are read under `root`.
    explicit GpuInventory(hwloc_topology_t topology, const std::string& root = "");

    // The GPUs that a vendor's variable lists in the task's environment, or all if no variable is
    // set.
    VisibleGpus visible(const Lookup& lookup) const;

    bool has_amd() const;

private:
    struct Vendor {
        std::vector<Device> devices;
        bool some_are_hidden = false;
    };

    std::vector<Device> numbered_for(unsigned vendor, const std::vector<std::string>& ids,
                                     const Lookup& lookup) const;
    VisibleGpus listed(std::string_view variable, unsigned vendor, const Lookup& lookup) const;

    std::map<unsigned, Vendor> vendors_; // by PCI id
};

} // namespace jobshell
