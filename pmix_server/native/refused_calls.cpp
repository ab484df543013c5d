#include "pmix_server/native/refused_calls.hpp"

namespace jobshell::native {

std::vector<std::string> refused_calls() {
    return {"PMIx_Spawn", "PMIx_Publish", "PMIx_Lookup", "PMIx_Connect", "PMIx_Query_info"};
}

} // namespace jobshell::native
