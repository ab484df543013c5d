#pragma once

#include "support/layout.hpp"

#include <optional>
#include <string>

namespace jobshell::pmi {

// The shortest PMI_process_mapping for a layout. Nothing if that has more than `limit` characters.
std::optional<std::string> process_mapping(const Layout& layout, size_t limit);

} // namespace jobshell::pmi
