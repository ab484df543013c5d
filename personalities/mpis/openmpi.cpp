#include "personalities/mpis/personality.hpp"

#include <fmt/core.h>

namespace jobshell {
namespace {

bool recognises(const Library& library) {
    const std::string name = library.short_name();
    if (name == "libmpi.so.40" || name == "libmpi.so.20")
        return true;
    // Sites rename the library, and libmpi.so.12 is both MPICH's and Open MPI 1.10's.
    return name.starts_with("libmpi") && !name.starts_with("libmpich") &&
           defines_symbol(library.path, "ompi_mpi_finalize");
}

// Open MPI 3 and 4 guess at their launcher, and run as singletons if they know none.
void use_the_pmix_server(Setup& setup) {
    setup.set("OMPI_MCA_schizo", "ompi");
    setup.set("OMPI_MCA_ess", "pmi");
    setup.set("OMPI_MCA_pmix", "^s1,s2,cray,flux,isolated");
}

void apply(const Context& context, Setup& setup) {
    const std::vector<AppFacts>& apps = context.job.apps;
    const bool is_alone = apps.size() == 1 && apps.front().tasks == 1;
    if (context.options.pmix != PmixChoice::off || !is_alone)
        use_the_pmix_server(setup);

    setup.set("OMPI_MCA_orte_externally_bound", "1");
    setup.set_default("OMPI_MCA_hwloc_base_binding_policy", "none");
    const size_t psm2_key = std::hash<std::string>()(context.job.job_id);
    setup.set("OMPI_MCA_orte_precondition_transports",
              fmt::format("{:016x}-{:016x}", psm2_key, ~psm2_key));
    setup.default_per_task("OMPI_MCA_mpi_yield_when_idle", "{{oversubscribed}}");

    // mpirun gives tasks a terminal. On a pipe, what they print would show late, or be lost.
    setup.set_default("OMPI_MCA_ess_base_stream_buffering", "1");
    setup.set_default("OMPI_MCA_ompi_stream_buffering", "1");

    // Version 5 takes the old name too, but warns if it is given both.
    if (!context.environment.contains("OMPI_MCA_btl_sm_backing_directory"))
        setup.default_per_task("OMPI_MCA_btl_vader_backing_directory", "{{shmdir}}");

    setup.set_rank_variable("OMPI_COMM_WORLD_RANK", "{{rank}}");
    setup.set_rank_variable("OMPI_COMM_WORLD_SIZE", "{{size}}");
    setup.set_rank_variable("OMPI_COMM_WORLD_LOCAL_RANK", "{{local_rank}}");
    setup.set_rank_variable("OMPI_COMM_WORLD_LOCAL_SIZE", "{{local_size}}");
    setup.set_rank_variable("OMPI_COMM_WORLD_NODE_RANK", "{{local_rank}}");
    setup.set_rank_variable("OMPI_UNIVERSE_SIZE", "{{size}}");
}

} // namespace

const Personality openmpi_personality{"openmpi", "Open MPI", Protocol::pmix, recognises, apply};

} // namespace jobshell
