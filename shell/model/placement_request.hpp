#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace jobshell {

// A level of a node's hardware, from the smallest.
enum class Level : uint8_t { none, hwthread, core, l1cache, l2cache, l3cache, numa, socket, node };

constexpr std::string_view level_name(Level level) {
    constexpr std::string_view names[] = {"none",    "hwthread", "core",   "l1cache", "l2cache",
                                          "l3cache", "numa",     "socket", "node"};
    return names[static_cast<size_t>(level)];
}

enum class MemoryPolicy : uint8_t { inherited, local, interleave };

// As a count of a node's cores or GPUs: an even share of all that it has.
constexpr uint32_t even_share = UINT32_MAX;

struct NodeCounts {
    uint32_t cores = 0;
    uint32_t gpus = 0;

    bool operator==(const NodeCounts&) const = default;
};

// What a job holds on one node, beside other jobs. The indexes count among the cores and the GPUs
// that the node's shell may use.
struct Share {
    std::vector<uint32_t> cores; // empty if the job is not confined
    std::vector<uint32_t> gpus;
    bool is_guess = false; // the node's counts were unknown, so larger indexes wrap around
};

// CPUs that the user has named.
struct CpuList {
    enum class Numbering : uint8_t { cores, hwthreads, kernel }; // the first two in hwloc's order

    Numbering numbering = Numbering::cores;
    std::vector<uint32_t> indexes;                 // empty for all
    std::optional<uint32_t> socket = std::nullopt; // the indexes count within it
};

// One task's place, named outright.
struct Pin {
    std::vector<CpuList> cpus;
    std::vector<uint32_t> gpus = {};
    bool all_gpus = false;
};

// How tasks are laid on the hardware inside each node, in three steps: each is mapped to a resource
// set, bound to CPUs of that set, and ranked. Each app adds its own -c and -g.
struct PlacementRequest {
    enum class Sets : uint8_t {
        one_per_task, // the cores that the task asks for, from each `map_by` in turn
        counted,      // `set_size` cores and `gpus_per_set` GPUs that lie close together
        objects,      // `set_size` consecutive objects of `map_by`; for none, the node
        pinned,       // `pins`
    };
    enum class Picking : uint8_t {
        in_order,   // a task gets the set's next CPUs, wrapping around at the end
        balanced,   // likewise, with the set's tasks divided among its sockets
        spread,     // tasks lie far apart; those with a set each go round the sockets if they fit
        least_used, // a task gets the CPUs that have the fewest tasks, and those after them
    };
    // What follows when a task's CPUs already have a task for each core.
    enum class Overload : uint8_t { refuse, allow, unbind };
    // What follows when a pin names a CPU or GPU that the node lacks.
    enum class Missing : uint8_t { skip, warn, refuse };
    enum class Pinning : uint8_t {
        by_local_rank,     // the list starts again when it runs out
        first_local_ranks, // tasks past its end may use the whole node
        by_rank,
        one_cpu_each,
    };

    Sets sets = Sets::one_per_task;
    Level map_by = Level::none;
    uint32_t set_size = 1;
    uint32_t tasks_per_set = 0;  // 0 for no limit
    uint32_t tasks_per_turn = 0; // tasks that a set gets before the next set; 0 fills it
    uint32_t sets_per_socket = 0;
    std::string
        near_device; // sets are filled from the nearest; "auto" is the first InfiniBand card
    std::vector<Pin> pins;
    Pinning pinning = Pinning::by_local_rank;
    Missing missing_cpus = Missing::refuse;
    Missing missing_gpus = Missing::refuse;

    std::optional<Level> bind_to; // if not stated, -c and `map_by` decide
    uint32_t bind_count = 1;      // objects of `bind_to`; 0 for the whole set
    Picking picking = Picking::in_order;
    Overload overload = Overload::refuse;
    bool oversubscribe = false;    // slot limits are lifted, and bound tasks may share cores
    bool counts_hwthreads = false; // a hardware thread stands for a core
    bool stays_unbound = false;    // even beside other jobs, which otherwise get separate cores
    bool kernel_order = false;     // hardware threads follow the kernel's numbers

    Level rank_by = Level::none; // ranks go round these objects; for none, in the order of mapping
    bool ranks_fill = false;     // each object's tasks are numbered together instead

    uint32_t gpus_per_set = 0;
    uint32_t ranks_per_gpu = 1;
    bool follows_gpus = true; // a set's cores are chosen beside free GPUs
    bool names_gpus = true;   // in the task's CUDA_VISIBLE_DEVICES or its like
    MemoryPolicy memory = MemoryPolicy::inherited;
    bool sets_openmp = false; // OMP_NUM_THREADS and OMP_PLACES default to the task's CPUs

    // Mapping to hosts assumed that each host has a given number of objects of this level.
    struct Assumed {
        Level level = Level::none;
        uint32_t count = 0;
    } assumed;

    // The cores that a task needs for itself. A hardware thread counts as a whole one.
    uint32_t cores_needed(uint32_t cores_per_task) const {
        const bool counts_cpus = bind_to <= Level::core && bind_count != even_share;
        return std::max({cores_per_task, counts_cpus ? bind_count : 1U, 1U});
    }
    Level bind_level(uint32_t cores_per_task) const {
        return bind_to.value_or(cores_per_task > 0 ? Level::core : map_by);
    }
};

} // namespace jobshell
