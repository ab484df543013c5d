#include "personalities/mpis/personality.hpp"

namespace jobshell {
namespace {

// Intel MPI's library has MPICH's name and ABI.
bool is_intel_mpi(const Library& library) {
    const std::string name = library.short_name();
    return (name.starts_with("libmpi.so") || name.starts_with("libmpi_abi.so")) &&
           defines_symbol(library.path, "I_MPI_");
}

void set_up_intel_mpi(const Context& context, Setup& setup) {
    mpich_personality.apply(context, setup);
    setup.reads_topology_file = false;
    // Sites set these for srun; with them, Intel MPI would not use PMI_FD.
    setup.remove(context.job.inherited, {"I_MPI_PMI_LIBRARY", "I_MPI_PMI"});
}

} // namespace

const Personality intel_personality{"intel",          "Intel MPI",
                                    Protocol::pmi,    is_intel_mpi,
                                    set_up_intel_mpi, Tunable::threads | Tunable::intel_mpi,
                                    "I_MPI_",         "mpich"};

} // namespace jobshell
