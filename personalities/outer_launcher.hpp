#pragma once

#include "personalities/edits.hpp"

namespace jobshell {

// A list of libraries without those of this file name; nothing if it has none.
std::optional<std::string> without_library(const std::string& list, std::string_view file_name);

// Takes away what told the caller its place in an outer job: its rank, its server, its preload.
// Users' tunings, such as OMPI_MCA_btl, stay.
std::vector<Edit> scrub_outer_launcher(const Environment& inherited);

} // namespace jobshell
