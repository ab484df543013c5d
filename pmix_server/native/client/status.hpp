#pragma once

#include <pmix_common.h>

namespace jobshell::native {

// Ends a call with this status.
struct Failure {
    pmix_status_t status;
};

inline void require(bool condition, pmix_status_t otherwise = PMIX_ERR_BAD_PARAM) {
    if (!condition)
        throw Failure{otherwise};
}

} // namespace jobshell::native
