#pragma once

// From symbols to the names that their authors wrote.

#include <string>

namespace jobshell::inspect {

// Demangles C++ and Fortran, drops what compilers add to the copies of a function that they make,
// and spells PMPI_Send as MPI_Send.
std::string readable_name(std::string symbol, bool may_be_fortran);

// "read" for the C library's "__libc_read".
std::string system_call_name(std::string symbol);

// "Grid::solve" for "void Grid::solve(int) const".
std::string without_signature(const std::string& name);

} // namespace jobshell::inspect
