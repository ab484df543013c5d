#pragma once

#include "personalities/libraries/link_map.hpp"
#include "personalities/mpis/personality.hpp"

namespace jobshell {

// The edits that put an installation first. None for an empty prefix.
std::vector<Edit> prefix_edits(const std::string& prefix);

// Sets OPAL_PREFIX if the prefix holds an Open MPI that the program may use.
void relocate_open_mpi(const std::string& prefix, const Personality* found, Setup& setup);

// Throws unless the loader will take `mpi` from the prefix.
void check_prefix(const std::string& prefix, const std::string& program, const Library* mpi);

} // namespace jobshell
