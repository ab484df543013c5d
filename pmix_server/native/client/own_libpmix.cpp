#include "pmix_server/native/client/own_libpmix.hpp"

#include <pmix_tool.h>

namespace jobshell::native {

void start_own_libpmix() {
    [[maybe_unused]] static const bool started = [] {
        auto* init =
            reinterpret_cast<decltype(&PMIx_tool_init)>(own_libpmix.find("PMIx_tool_init"));
        pmix_info_t alone{PMIX_TOOL_DO_NOT_CONNECT, 0, {PMIX_BOOL, {.flag = true}}};
        pmix_proc_t name{};
        own_libpmix.will_start();
        return init != nullptr && init(&name, &alone, 1) == PMIX_SUCCESS;
    }();
}

} // namespace jobshell::native
