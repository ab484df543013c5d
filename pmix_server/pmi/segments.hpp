#pragma once

// MPICH and its derivatives create a file in shared memory, let the node's ranks map it, and only
// then unlink it. A job that dies in between leaves the file behind, so jobshell records the names
// that it can see.

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

namespace jobshell::pmi {

std::string mappings_of(pid_t pid);

// The segments that a text names: a value that a rank put, or the list of a rank's mappings.
std::vector<std::string> segments_in(std::string_view text);

// MPICH 5 keeps these segments for the whole job, and derives their names from the key space's
// name.
std::vector<std::string> segments_named_after(std::string_view key_space, uint32_t node);

} // namespace jobshell::pmi
