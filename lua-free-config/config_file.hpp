#pragma once

#include "lua-free-config/config.hpp"

namespace jobshell {

constexpr size_t max_config_bytes = 1 << 20;

// Applies one TOML text on top of `config`. Returns the FILE:LINE at which the text sets `mpi`, if
// it does: that name, like `extends`, can be checked only when every file has been read.
std::optional<std::string> read_config_text(Config& config, std::string_view text,
                                            const std::string& file);

} // namespace jobshell
