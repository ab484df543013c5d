#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace jobshell::test {

// This build, or the one in JOBSHELL_BUILD_UNDER_TEST, so that one with a sanitizer need not
// compile the tests again.
std::string build_dir();
std::string jobshell_path();
std::string peers_dir();

// The path of a program made by add_test_program().
std::string program(std::string_view name);

struct Mpi {
    enum class Family { open_mpi, mpich };

    std::string name; // one of TEST_MPIS in Programs.cmake
    Family family;
    std::string prefix;   // has bin and lib
    std::string launcher; // its own mpirun or mpiexec

    // The path of this MPI's build of a program made by add_mpi_program().
    std::string program(std::string_view base = "mpi_probe") const;
};

const std::vector<Mpi>& all_mpis();
Mpi mpi(std::string_view name);

} // namespace jobshell::test
