#include "personalities/mpis/personality.hpp"

#include <algorithm>

namespace jobshell {
namespace {

bool is_mpich(const Library& library) {
    const std::string name = library.short_name();
    if (name == "libmpi.so.12" || name.starts_with("libmpich.so"))
        return true;
    // The standard ABI's libmpi_abi lacks the first symbol.
    return name.starts_with("libmpi") && (defines_symbol(library.path, "MPIR_Dup_fn") ||
                                          defines_symbol(library.path, "MPIR_Err_create_code"));
}

void set_up_mpich(const Context& context, Setup& setup) {
    // MPICH 5 aborts if it finds both a PMI-1 and a PMIx server and is not told which to use. A
    // build that lacks PMI-1 falls back on PMIx.
    const bool has_only_pmix = context.options.pmi == PmiChoice::off && context.mpi != nullptr &&
                               std::ranges::count(context.mpi->elf.needed, "libpmix.so.2") > 0;
    setup.set("MPIR_CVAR_PMI_VERSION", has_only_pmix ? "x" : "1");
    setup.reads_topology_file = context.mpi != nullptr && !context.mpi->path.empty();
}

} // namespace

const Personality mpich_personality{"mpich",
                                    "MPICH",
                                    Protocol::pmi,
                                    is_mpich,
                                    set_up_mpich,
                                    Tunable::threads | Tunable::mpich,
                                    "MPIR_CVAR_ MPIR_PARAM_ MPICH_ MV2_ MVP_",
                                    "intel"};

} // namespace jobshell
