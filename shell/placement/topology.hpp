#pragma once

#include <cstdint>
#include <memory>
#include <string>

struct hwloc_topology;

namespace jobshell {

// hwloc's plugins load GPU and XML libraries, which is slow, and the path to them may be an MPI's.
// This changes the environment for a moment, so call it before any thread is made.
void disable_hwloc_plugins();

// The whole machine as hwloc sees it, or the one that HWLOC_XMLFILE or HWLOC_SYNTHETIC describes.
// It is loaded on first use.
class Topology {
public:
    explicit Topology(bool with_io_devices) : with_io_devices_(with_io_devices) {}

    hwloc_topology* get();
    std::string xml(); // in hwloc 2's format

private:
    struct Destroy {
        void operator()(hwloc_topology* topology) const;
    };

    bool with_io_devices_;
    std::unique_ptr<hwloc_topology, Destroy> topology_;
};

// How many CPUs this process may run on. It needs no topology.
uint32_t usable_cpu_count();

// How many cores those CPUs belong to; or, where a variable describes a topology, how many it has.
uint32_t usable_core_count();

} // namespace jobshell
