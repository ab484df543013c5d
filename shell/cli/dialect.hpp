#pragma once

#include <cstdint>
#include <string_view>

namespace jobshell {

// Whose reading of a command line holds where the launchers disagree.
enum class Dialect : uint8_t { jobshell, mpirun, hydra, jsrun };

constexpr std::string_view dialect_name(Dialect dialect) {
    constexpr std::string_view names[] = {"jobshell", "mpirun", "mpiexec.hydra", "jsrun"};
    return names[static_cast<size_t>(dialect)];
}

// `called_as` is argv[0].
constexpr Dialect dialect_of(std::string_view called_as) {
    const std::string_view name = called_as.substr(called_as.rfind('/') + 1);
    for (const Dialect dialect : {Dialect::mpirun, Dialect::hydra, Dialect::jsrun})
        if (name == dialect_name(dialect))
            return dialect;
    return Dialect::jobshell;
}

} // namespace jobshell
