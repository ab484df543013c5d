#include "pmix_server/native/refused_calls.hpp"

namespace jobshell::native {

std::vector<std::string> refused_calls() {
    return {
#define REFUSED(name) ("PMIx_" #name),
#include "pmix_server/native/api_table.inc"
    };
}

} // namespace jobshell::native
