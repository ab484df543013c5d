#pragma once

#include <cstdint>
#include <string>

namespace jobshell {

// Which settings may be derived for an app from its nodes' hardware.
struct Tunable {
    // As bits. Behind a wrapper, it may be any of the MPIs.
    static constexpr uint8_t threads = 1 << 0;
    static constexpr uint8_t open_mpi = 1 << 1;
    static constexpr uint8_t mpich = 1 << 2;
    static constexpr uint8_t intel_mpi = 1 << 3;
    static constexpr uint8_t any_mpi = open_mpi | mpich | intel_mpi;

    uint8_t subjects = 0;
    std::string mpi_library; // empty behind a wrapper
    std::string preload;     // the path of libjobshell-pmix.so
};

} // namespace jobshell
