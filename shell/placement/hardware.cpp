#include "shell/placement/hardware.hpp"

#include "support/error.hpp"

#include <algorithm>

namespace jobshell {
namespace {

CpuSet usable_cpus(hwloc_topology_t topology) {
    CpuSet allowed(hwloc_topology_get_allowed_cpuset(topology));
    if (hwloc_topology_is_thissystem(topology) == 0)
        return allowed;
    CpuSet given;
    checked(hwloc_get_cpubind(topology, given.get(), HWLOC_CPUBIND_THREAD),
            "cannot read the CPU affinity");
    return allowed.within(given);
}

} // namespace

Hardware::Hardware(hwloc_topology_t topology, const std::vector<uint32_t>& cores, bool kernel_order)
    : topology_(topology), usable_(usable_cpus(topology)) {
    if (!cores.empty()) {
        const std::vector<CpuSet> all = divide({HWLOC_OBJ_CORE, HWLOC_OBJ_PU});
        usable_ = CpuSet();
        for (const uint32_t core : cores)
            usable_.add(all[core % all.size()].get());
    }
    std::vector<CpuSet> threads = divide({HWLOC_OBJ_PU});
    if (kernel_order)
        std::ranges::sort(threads, {},
                          [](const CpuSet& cpu) { return hwloc_bitmap_first(cpu.get()); });
    parts_.emplace_back(1, usable_);
    parts_.push_back(std::move(threads));
    parts_.push_back(divide({HWLOC_OBJ_CORE, HWLOC_OBJ_PU}));
    parts_.push_back(divide({HWLOC_OBJ_L1CACHE, HWLOC_OBJ_CORE, HWLOC_OBJ_PU}));
    parts_.push_back(divide({HWLOC_OBJ_L2CACHE, HWLOC_OBJ_CORE, HWLOC_OBJ_PU}));
    parts_.push_back(divide({HWLOC_OBJ_L3CACHE, HWLOC_OBJ_PACKAGE, HWLOC_OBJ_MACHINE}));
    parts_.push_back(divide({HWLOC_OBJ_NUMANODE, HWLOC_OBJ_MACHINE}));
    parts_.push_back(divide({HWLOC_OBJ_PACKAGE, HWLOC_OBJ_MACHINE}));
    parts_.emplace_back(1, usable_);
}

// A CPU goes to the first object that has it: fast memory and GPU memory are NUMA nodes that repeat
// another's CPUs. The later types serve a topology that lacks the level.
std::vector<CpuSet> Hardware::divide(std::initializer_list<hwloc_obj_type_t> types) const {
    std::vector<CpuSet> parts;
    CpuSet left = usable_;
    for (const hwloc_obj_type_t kind : types) {
        for (hwloc_obj_t object = nullptr;
             (object = hwloc_get_next_obj_by_type(topology_, kind, object)) != nullptr;) {
            if (!left.overlaps(object->cpuset))
                continue;
            parts.push_back(CpuSet(object->cpuset).within(left));
            hwloc_bitmap_andnot(left.get(), left.get(), object->cpuset);
        }
    }
    return parts;
}

std::vector<size_t> Hardware::touched(const CpuSet& cpus, Level level) const {
    std::vector<size_t> indexes;
    for (size_t index = 0; index < parts(level).size(); ++index)
        if (parts(level)[index].overlaps(cpus.get()))
            indexes.push_back(index);
    return indexes;
}

CpuSet Hardware::logical_indexes(const CpuSet& cpus, hwloc_obj_type_t type) const {
    CpuSet indexes;
    for (hwloc_obj_t object = nullptr;
         (object = hwloc_get_next_obj_by_type(topology_, type, object)) != nullptr;)
        if (cpus.overlaps(object->cpuset))
            hwloc_bitmap_set(indexes.get(), object->logical_index);
    return indexes;
}

CpuSet Hardware::widened(const CpuSet& cpus, Level level) const {
    CpuSet wide;
    for (const CpuSet& part : parts(level))
        if (part.overlaps(cpus.get()))
            wide.add(part.get());
    return wide;
}

std::vector<unsigned> Hardware::memory_nodes(const CpuSet& cpus) const {
    std::vector<unsigned> nodes;
    CpuSet left = cpus; // NOLINT(performance-unnecessary-copy-initialization): hwloc changes it
    for (hwloc_obj_t node = nullptr;
         (node = hwloc_get_next_obj_by_type(topology_, HWLOC_OBJ_NUMANODE, node)) != nullptr;) {
        if (!left.overlaps(node->cpuset))
            continue;
        nodes.push_back(node->os_index);
        hwloc_bitmap_andnot(left.get(), left.get(), node->cpuset);
    }
    return nodes;
}

std::string Hardware::locality(const CpuSet& cpus) const {
    constexpr std::pair<const char*, hwloc_obj_type_t> levels[] = {
        {"SK", HWLOC_OBJ_PACKAGE}, {"L3", HWLOC_OBJ_L3CACHE}, {"L2", HWLOC_OBJ_L2CACHE},
        {"L1", HWLOC_OBJ_L1CACHE}, {"CR", HWLOC_OBJ_CORE},    {"HT", HWLOC_OBJ_PU},
        {"NM", HWLOC_OBJ_NUMANODE}};
    std::string text;
    for (const auto& [tag, type] : levels) {
        const CpuSet indexes = logical_indexes(cpus, type);
        if (!indexes.empty())
            text.append(text.empty() ? "" : ":").append(tag).append(indexes.text());
    }
    return text;
}

CpuSet Hardware::beside_device(const std::string& name) const {
    CpuSet cpus;
    for (hwloc_obj_t device = hwloc_get_next_osdev(topology_, nullptr);
         device != nullptr && cpus.empty(); device = hwloc_get_next_osdev(topology_, device))
        if (name == "auto" ? device->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS
                           : device->name != nullptr && name == device->name)
            cpus.add(hwloc_get_non_io_ancestor_obj(topology_, device)->cpuset);
    return cpus;
}

} // namespace jobshell
