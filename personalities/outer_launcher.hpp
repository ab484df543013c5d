#pragma once

#include "personalities/edits.hpp"

namespace jobshell {

// Removes the libraries with this file name from a list. Nothing if the list has none.
std::optional<std::string> without_library(const std::string& list, std::string_view file_name);

// Removes the variables that tie the caller to an outer job: its rank, its server and its preload.
// Users' tunings, such as OMPI_MCA_btl, stay.
std::vector<Edit> scrub_outer_launcher(const Environment& inherited);

} // namespace jobshell
