// The client links no hwloc. It borrows the one that the program's own libpmix would have used.

#include "pmix_server/native/client/attachment.hpp"
#include "pmix_server/native/client/own_libpmix.hpp"
#include "pmix_server/native/client/served.hpp"

#include <cstring>

namespace jobshell::native::served {
namespace {

constexpr unsigned long is_this_system = 2; // HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM
constexpr int keep_important = 3;           // HWLOC_TYPE_FILTER_KEEP_IMPORTANT

template <class... Arguments>
void call_hwloc(const char* name, Arguments... arguments) {
    void* function = look_in_own_libpmix(name, nullptr);
    require(function != nullptr, PMIX_ERR_NOT_SUPPORTED);
    require(reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0, PMIX_ERROR);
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

} // namespace

// The topology stays the library's, as the standard has it.
pmix_status_t Load_topology(pmix_topology_t* topology) {
    return guarded([&] {
        require(topology != nullptr);
        require(topology->source == nullptr || strncasecmp(topology->source, "hwloc", 5) == 0,
                PMIX_ERR_NOT_SUPPORTED);
        static void* const loaded = load_topology();
        topology->topology = loaded;
        if (topology->source == nullptr)
            topology->source = strdup("hwloc");
        return PMIX_SUCCESS;
    });
}

} // namespace jobshell::native::served
