#include "shell/placement/hardware.hpp"

#include "support/error.hpp"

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

Hardware::Hardware(hwloc_topology_t topology, const std::vector<uint32_t>& cores)
    : topology_(topology), usable_(usable_cpus(topology)) {
    if (!cores.empty()) {
        const std::vector<CpuSet> all = divide(HWLOC_OBJ_CORE, HWLOC_OBJ_PU);
        usable_ = CpuSet();
        for (const uint32_t core : cores)
            usable_.add(all.at(core).get());
    }
    parts_ = {{usable_},
              divide(HWLOC_OBJ_PU, HWLOC_OBJ_PU),
              divide(HWLOC_OBJ_CORE, HWLOC_OBJ_PU),
              divide(HWLOC_OBJ_NUMANODE, HWLOC_OBJ_MACHINE),
              divide(HWLOC_OBJ_PACKAGE, HWLOC_OBJ_MACHINE)};
}

// A CPU goes to the first object that has it: fast memory and GPU memory are NUMA nodes that repeat
// another's CPUs. The fallback serves a topology that lacks the level.
std::vector<CpuSet> Hardware::divide(hwloc_obj_type_t type, hwloc_obj_type_t fallback) const {
    std::vector<CpuSet> parts;
    CpuSet left = usable_;
    for (const hwloc_obj_type_t kind : {type, fallback}) {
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

CpuSet Hardware::widened(const CpuSet& cpus, Level level) const {
    CpuSet wide;
    for (const CpuSet& part : parts(level))
        if (part.overlaps(cpus.get()))
            wide.add(part.get());
    return wide;
}

std::vector<unsigned> Hardware::memory_nodes(const CpuSet& cpus) const {
    std::vector<unsigned> nodes;
    CpuSet left = cpus;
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
        CpuSet indexes;
        for (hwloc_obj_t object = nullptr;
             (object = hwloc_get_next_obj_by_type(topology_, type, object)) != nullptr;)
            if (cpus.overlaps(object->cpuset))
                hwloc_bitmap_set(indexes.get(), object->logical_index);
        if (!indexes.empty())
            text.append(text.empty() ? "" : ":").append(tag).append(indexes.text());
    }
    return text;
}

} // namespace jobshell
