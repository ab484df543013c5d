#include "personalities/mpis/personality.hpp"
#include "support/text.hpp"

#include <fmt/core.h>

namespace jobshell {
namespace {

bool is_open_mpi(const Library& library) {
    const std::string name = library.short_name();
    if (name == "libmpi.so.40" || name == "libmpi.so.20")
        return true;
    // Sites rename the library, and libmpi.so.12 is both MPICH's and Open MPI 1.10's.
    if (!name.starts_with("libmpi") || name.starts_with("libmpich"))
        return false;
    // Version 6 keeps its internals in a library of their own.
    const auto is_internals = [](const std::string& needed) {
        return needed.starts_with("libopen_mpi.so");
    };
    return std::ranges::any_of(library.elf.needed, is_internals) ||
           defines_symbol(library.path, "ompi_mpi_finalize");
}

// Open MPI 3 and 4 guess at their launcher, and run as singletons if they know none.
void use_the_pmix_server(Setup& setup) {
    setup.set("OMPI_MCA_schizo", "ompi");
    setup.set("OMPI_MCA_ess", "pmi");
    setup.set("OMPI_MCA_pmix", "^s1,s2,cray,flux,isolated");
}

// What mpirun sets, and MPI_Init copies into MPI_INFO_ENV.
void fill_info_env(const Context& context, Setup& setup) {
    constexpr size_t longest_argv = 4096; // a long command line, copied again, could exceed ARG_MAX
    const std::vector<std::string>& argv = context.app.argv;
    setup.set("OMPI_COMMAND", argv[0].substr(argv[0].rfind('/') + 1));
    if (argv.size() > 1)
        setup.set("OMPI_ARGV", join({argv.begin() + 1, argv.end()}, " ").substr(0, longest_argv));
    setup.set("OMPI_MCA_initial_wdir", context.app.directory);
    setup.default_per_task("OMPI_FILE_LOCATION", "{{shmdir}}");

    setup.set("OMPI_NUM_APP_CTX", std::to_string(context.job.apps.size()));
    setup.set_per_task("OMPI_FIRST_RANKS", "{{first_ranks}}");
    setup.set_per_task("OMPI_APP_CTX_NUM_PROCS", "{{app_sizes}}");
}

void set_up_open_mpi(const Context& context, Setup& setup) {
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
    setup.set_rank_variable("OMPI_UNIVERSE_SIZE", "{{universe_size}}");
    fill_info_env(context, setup);
    if (context.mpi == nullptr)
        name_jax_coordinator(context, setup);
    if (context.job.fault_tolerant)
        setup.set("OMPI_MCA_mpi_ft_enable", "1");
}

} // namespace

const Personality openmpi_personality{"openmpi",
                                      "Open MPI",
                                      Protocol::pmix,
                                      is_open_mpi,
                                      set_up_open_mpi,
                                      Tunable::threads | Tunable::open_mpi,
                                      "OMPI_ OPAL_ ORTE_ OSHMEM_"};

} // namespace jobshell
