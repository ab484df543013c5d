#pragma once

// MPItrampoline is no MPI of its own: it opens a wrapper, which links one. Once the wrapper is in
// the link map, that MPI is found like any other.

#include "personalities/libraries/link_map.hpp"
#include "personalities/setup.hpp"

namespace jobshell::mpitrampoline {

const Library* find_library(const LinkMap& links);

// The edits that decide which wrapper is used.
void name_wrapper(const Options& options, const Environment& inherited, Setup& setup);

// Adds the wrapper that `environment` names to `links`, and returns what has to be loaded before
// it: full paths, dependencies first. Throws if it or a dependency is missing.
std::vector<std::string> open_wrapper(const Options& options, const Environment& environment,
                                      LinkMap& links);

} // namespace jobshell::mpitrampoline
