#pragma once

#include <pmix.h>

#include <stdexcept>
#include <string>

namespace jobshell::probe {

inline void check(pmix_status_t status, const char* call) {
    if (status != PMIX_SUCCESS)
        throw std::runtime_error(std::string(call) + " failed with " + std::to_string(status));
}

} // namespace jobshell::probe
