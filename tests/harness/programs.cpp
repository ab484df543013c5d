#include "harness/programs.hpp"

#include <cstdlib>
#include <stdexcept>

namespace jobshell::test {
namespace {

Mpi from_conda(const std::string& name, Mpi::Family family) {
    const std::string prefix = PEERS_DIR "/" + name;
    return {name, family, prefix, prefix + "/bin/mpiexec"};
}

} // namespace

std::string build_dir() {
    const char* other = std::getenv("JOBSHELL_BUILD_UNDER_TEST");
    return other != nullptr ? other : BUILD_DIR;
}

std::string jobshell_path() {
    return build_dir() + "/bin/jobshell";
}

std::string peers_dir() {
    return PEERS_DIR;
}

std::string program(std::string_view name) {
    return PROGRAMS_DIR "/" + std::string(name);
}

std::string Mpi::program(std::string_view base) const {
    return test::program(base) + "." + name;
}

const std::vector<Mpi>& all_mpis() {
    static const std::vector<Mpi> table{
        from_conda("ompi3.1", Mpi::Family::open_mpi),
        from_conda("ompi4.0", Mpi::Family::open_mpi),
        {"ompi4.1", Mpi::Family::open_mpi, "/usr", "/usr/bin/mpirun.openmpi"},
        from_conda("ompi5", Mpi::Family::open_mpi),
        {"ompi-debian11", Mpi::Family::open_mpi, PEERS_DIR "/ompi-debian11/usr",
         PEERS_DIR "/ompi-debian11/usr/bin/mpirun.openmpi"},
        {"mpich4", Mpi::Family::mpich, "/usr", "/usr/bin/mpiexec.mpich"},
        from_conda("mpich5", Mpi::Family::mpich),
        from_conda("impi", Mpi::Family::mpich),
        from_conda("mvapich", Mpi::Family::mpich),
    };
    return table;
}

Mpi mpi(std::string_view name) {
    for (const Mpi& entry : all_mpis())
        if (entry.name == name)
            return entry;
    throw std::invalid_argument("no such MPI: " + std::string(name));
}

} // namespace jobshell::test
