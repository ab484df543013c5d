// The client links no hwloc. It uses the hwloc that the program's own libpmix would have used.

#include "pmix_server/native/client/attachment.hpp"
#include "pmix_server/native/client/own_libpmix.hpp"
#include "pmix_server/native/client/served.hpp"

#include <cstring>

namespace jobshell::native::served {
namespace {

constexpr unsigned long is_this_system = 2; // HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM
constexpr int keep_important = 3;           // HWLOC_TYPE_FILTER_KEEP_IMPORTANT
constexpr int of_process = 1;               // HWLOC_CPUBIND_PROCESS
constexpr int of_thread = 2;                // HWLOC_CPUBIND_THREAD

template <class Result, class... Arguments>
Result hwloc(const char* name, Arguments... arguments) {
    void* function = own_libpmix.find(name);
    require(function != nullptr, PMIX_ERR_NOT_SUPPORTED);
    return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

template <class... Arguments>
void call_hwloc(const char* name, Arguments... arguments) {
    require(hwloc<int>(name, arguments...) == 0, PMIX_ERROR);
}

void* load_topology() {
    pmix_value_t* xml = nullptr;
    const pmix_status_t status = Get(nullptr, PMIX_HWLOC_XML_V2, nullptr, 0, &xml);
    require(status == PMIX_SUCCESS, status);
    const std::string text = xml->data.string;
    destruct_items(PMIX_VALUE, xml, 1);
    free(xml);

    void* topology = nullptr;
    call_hwloc("hwloc_topology_init", &topology);
    call_hwloc("hwloc_topology_set_xmlbuffer", topology, text.c_str(),
               static_cast<int>(text.size() + 1));
    call_hwloc("hwloc_topology_set_flags", topology, is_this_system);
    call_hwloc("hwloc_topology_set_io_types_filter", topology, keep_important);
    call_hwloc("hwloc_topology_load", topology);
    return topology;
}

void* node_topology() {
    static void* const loaded = load_topology();
    return loaded;
}

void claim_for_hwloc(char*& source) {
    require(source == nullptr || strncasecmp(source, "hwloc", 5) == 0, PMIX_ERR_NOT_SUPPORTED);
    node_topology();
    if (source == nullptr)
        source = strdup("hwloc");
}

} // namespace

// The library keeps ownership of the topology, as the standard requires.
pmix_status_t Load_topology(pmix_topology_t* topology) {
    return guarded([&] {
        require(topology != nullptr);
        claim_for_hwloc(topology->source);
        topology->topology = node_topology();
        return PMIX_SUCCESS;
    });
}

pmix_status_t Get_cpuset(pmix_cpuset_t* cpuset, pmix_bind_envelope_t whose) {
    return guarded([&] {
        require(cpuset != nullptr &&
                (whose == PMIX_CPUBIND_PROCESS || whose == PMIX_CPUBIND_THREAD));
        claim_for_hwloc(cpuset->source);
        cpuset->bitmap = hwloc<void*>("hwloc_bitmap_alloc");
        require(cpuset->bitmap != nullptr, PMIX_ERR_NOMEM);
        call_hwloc("hwloc_get_cpubind", node_topology(), cpuset->bitmap,
                   whose == PMIX_CPUBIND_THREAD ? of_thread : of_process);
        return PMIX_SUCCESS;
    });
}

} // namespace jobshell::native::served
