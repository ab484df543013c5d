#include "personalities/mpis/personality.hpp"

#include <algorithm>

namespace jobshell {
namespace {

bool recognises(const Library& library) {
    const std::string name = library.short_name();
    if (name == "libmpi.so.12" || name.starts_with("libmpich.so"))
        return true;
    return name.starts_with("libmpi") && defines_symbol(library.path, "MPIR_Dup_fn");
}

void apply(const Context& context, Setup& setup) {
    // MPICH 5 aborts if it finds both a PMI-1 and a PMIx server and is not told which to use.
    if (context.mpi == nullptr || std::ranges::count(context.mpi->elf.needed, "libpmix.so.2") == 0)
        setup.set("MPIR_CVAR_PMI_VERSION", "1");
    setup.reads_topology_file = context.mpi != nullptr && !context.mpi->path.empty();
}

} // namespace

const Personality mpich_personality{"mpich",    "MPICH", Protocol::pmi,
                                    recognises, apply,   "MPIR_CVAR_ MPIR_PARAM_ MPICH_ MV2_ MVP_",
                                    "intel"};

} // namespace jobshell
