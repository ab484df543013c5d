#include "shell/placement/topology.hpp"

#include "shell/placement/hardware.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <mutex>

namespace jobshell {
namespace {

hwloc_topology_t new_topology() {
    hwloc_topology_t topology = nullptr;
    checked(hwloc_topology_init(&topology), "cannot start hwloc");
    return topology;
}

// hwloc reads these variables itself, but passes over a bad value in silence. Returns what is being
// loaded, for messages.
std::string choose_source(hwloc_topology_t topology) {
    using Setter = int (*)(hwloc_topology_t, const char*);
    for (const auto& [variable, set] :
         {std::pair<const char*, Setter>{"HWLOC_SYNTHETIC", hwloc_topology_set_synthetic},
          {"HWLOC_XMLFILE", hwloc_topology_set_xml}}) {
        const char* const value = getenv(variable);
        if (value == nullptr || *value == '\0')
            continue;
        std::string source = std::string("the topology in ") + variable + "=" + printable(value);
        if (set(topology, value) < 0)
            throw system_error("cannot load " + source);
        return source;
    }
    // Linux gives all that hwloc's x86 component would, and that component migrates to every CPU in
    // turn.
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    return "this machine's topology";
}

bool is_replaced() {
    return getenv("HWLOC_SYNTHETIC") != nullptr || getenv("HWLOC_XMLFILE") != nullptr;
}

hwloc_topology_t load(bool with_io_devices) {
    std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> topology(new_topology(),
                                                                         hwloc_topology_destroy);
    hwloc_topology_set_flags(topology.get(), HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    if (with_io_devices)
        hwloc_topology_set_io_types_filter(topology.get(), HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    const std::string source = choose_source(topology.get());
    if (hwloc_topology_load(topology.get()) < 0)
        throw Error("hwloc cannot load " + source);
    return topology.release();
}

// Loading the topology takes milliseconds, so keep one and copy it for each pool job and spawn.
hwloc_topology_t copy_of_this_machine(bool with_io_devices) {
    static std::mutex mutex;
    static std::array<hwloc_topology_t, 2> originals{};
    const std::lock_guard lock(mutex);
    hwloc_topology_t& original = originals.at(with_io_devices ? 1 : 0);
    if (original == nullptr)
        original = load(with_io_devices);
    hwloc_topology_t copy = nullptr;
    checked(hwloc_topology_dup(&copy, original), "cannot copy the topology");
    return copy;
}

using Affinity = std::array<cpu_set_t, 8>; // Linux supports 8192 CPUs

Affinity own_affinity() {
    Affinity sets{};
    checked(sched_getaffinity(0, sizeof sets, sets.data()), "cannot read the CPU affinity");
    return sets;
}

} // namespace

// Only this variable turns the plugins off. hwloc reads it when it makes its first topology, so
// that topology is never destroyed.
void disable_hwloc_plugins() {
    const char* const variable = "HWLOC_PLUGINS_PATH";
    const char* const callers = getenv(variable);
    const auto saved = callers != nullptr ? std::optional<std::string>(callers) : std::nullopt;
    setenv(variable, "", 1);
    [[maybe_unused]] static const hwloc_topology* const first = new_topology();
    if (saved)
        setenv(variable, saved->c_str(), 1);
    else
        unsetenv(variable);
}

void Topology::Destroy::operator()(hwloc_topology* topology) const {
    hwloc_topology_destroy(topology);
}

hwloc_topology* Topology::get() {
    if (!topology_)
        topology_.reset(is_replaced() ? load(with_io_devices_)
                                      : copy_of_this_machine(with_io_devices_));
    return topology_.get();
}

std::string Topology::xml() {
    char* buffer = nullptr;
    int size = 0;
    checked(hwloc_topology_export_xmlbuffer(get(), &buffer, &size, 0), "cannot write the topology");
    std::string text(buffer);
    hwloc_free_xmlbuffer(get(), buffer);
    return text;
}

uint32_t usable_cpu_count() {
    const Affinity sets = own_affinity();
    return CPU_COUNT_S(sizeof sets, sets.data());
}

// Every local job asks, and loading the topology would add milliseconds to it.
uint32_t usable_core_count() {
    if (is_replaced())
        return static_cast<uint32_t>(Hardware(Topology(false).get()).parts(Level::core).size());
    const Affinity sets = own_affinity();
    uint32_t cores = 0;
    CpuSet counted;
    for (unsigned cpu = 0; cpu < 8 * sizeof sets; ++cpu) {
        if (!CPU_ISSET_S(cpu, sizeof sets, sets.data()) || hwloc_bitmap_isset(counted.get(), cpu))
            continue;
        std::string list;
        std::ifstream(
            fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu)) >>
            list;
        CpuSet siblings;
        hwloc_bitmap_list_sscanf(siblings.get(), list.c_str());
        counted.add(siblings.get());
        if (++cores == 1 && siblings.size() == 1) // a machine with one thread to a core
            return usable_cpu_count();
    }
    return cores;
}

} // namespace jobshell
