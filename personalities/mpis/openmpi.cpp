#include "personalities/mpis/personality.hpp"
#include "support/text.hpp"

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

// What mpirun sets, and MPI_Init copies into MPI_INFO_ENV.
void fill_info_env(const Context& context, Setup& setup) {
    constexpr size_t longest_argv = 4096; // a long command line must not be too long twice over
    const std::vector<std::string>& argv = context.app.argv;
    setup.set("OMPI_COMMAND", argv[0].substr(argv[0].rfind('/') + 1));
    if (argv.size() > 1)
        setup.set("OMPI_ARGV", join({argv.begin() + 1, argv.end()}, " ").substr(0, longest_argv));
    setup.set("OMPI_MCA_initial_wdir", context.app.directory);
    setup.default_per_task("OMPI_FILE_LOCATION", "{{shmdir}}");

    std::vector<std::string> first_ranks;
    std::vector<std::string> sizes;
    uint32_t next = 0;
    for (const AppFacts& app : context.job.apps) {
        first_ranks.push_back(std::to_string(next));
        sizes.push_back(std::to_string(app.tasks));
        next += app.tasks;
    }
    setup.set("OMPI_NUM_APP_CTX", std::to_string(sizes.size()));
    setup.set("OMPI_FIRST_RANKS", join(first_ranks, " "));
    setup.set("OMPI_APP_CTX_NUM_PROCS", join(sizes, " "));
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
    setup.set_rank_variable("OMPI_UNIVERSE_SIZE", context.job.universe_size == 0
                                                      ? "{{size}}"
                                                      : std::to_string(context.job.universe_size));
    fill_info_env(context, setup);
    if (context.job.fault_tolerant)
        setup.set("OMPI_MCA_mpi_ft_enable", "1");
}

} // namespace

const Personality openmpi_personality{"openmpi",  "Open MPI", Protocol::pmix,
                                      recognises, apply,      "OMPI_ OPAL_ ORTE_ OSHMEM_"};

} // namespace jobshell
