#pragma once

#include "personalities/edits.hpp"

namespace jobshell {

// Takes away what told the caller its place in an outer job: its rank, its server, its preload.
// Users' tunings, such as OMPI_MCA_btl, stay.
std::vector<Edit> scrub_outer_launcher(const Environment& inherited);

} // namespace jobshell
