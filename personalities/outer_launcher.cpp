#include "personalities/outer_launcher.hpp"

#include "personalities/setup.hpp"

#include <algorithm>

namespace jobshell {
namespace {

void drop_library(Setup& setup, const Environment& inherited, const std::string& variable,
                  const std::string& file_name) {
    std::string list = lookup(inherited, variable).value_or("");
    if (variable == "LD_PRELOAD")
        std::ranges::replace(list, ' ', ':');
    if (const auto rest = without_library(list, file_name))
        rest->empty() ? setup.remove(variable) : setup.set(variable, *rest);
}

void scrub_jobshell(Setup& setup, const Environment& inherited) {
    for (const auto& [name, value] : inherited)
        if (name.starts_with("JOBSHELL_") && name != "JOBSHELL_CONFIG" && name != "JOBSHELL_PEERS")
            setup.remove(name);
    drop_library(setup, inherited, "LD_PRELOAD", "libjobshell-pmix.so");
    drop_library(setup, inherited, "LD_AUDIT", "libjobshell-trace.so");

    // Users set these variables too, so remove them only if an outer jobshell's variable is
    // present. JOBSHELL_SIZE survives in a batch job that a rank submitted.
    if (inherited.contains("JOBSHELL_RANK") || inherited.contains("JOBSHELL_SIZE") ||
        inherited.contains("FLUX_TASK_RANK"))
        setup.remove(inherited, {"OMPI_MCA_btl_*_backing_directory"});
}

void scrub_open_mpi(Setup& setup, const Environment& inherited) {
    setup.remove(inherited,
                 {"OMPI_COMM_WORLD_*", "OMPI_WORLD_*", "OMPI_UNIVERSE_SIZE",
                  "OMPI_APP_CTX_NUM_PROCS", "OMPI_NUM_APP_CTX", "OMPI_FIRST_RANKS", "OMPI_ARGV",
                  "OMPI_COMMAND", "OMPI_FILE_LOCATION", "OMPI_PARENT_PORT", "OMPI_TOOL_NAME",
                  "PRTE_LAUNCHED", "PRTE_SHARED_FS", "OPAL_*_PARAMS_GIVEN"});
    setup.remove(inherited, {"OMPI_MCA_ess", "OMPI_MCA_ess_base_*id", "OMPI_MCA_ess_base_n*",
                             "OMPI_MCA_pmix", "OMPI_MCA_schizo", "OMPI_MCA_initial_wdir",
                             "OMPI_MCA_num_procs", "OMPI_MCA_cpu_type",
                             "OMPI_MCA_mpi_oversubscribe", "OMPI_MCA_shmem_RUNTIME_QUERY_hint"});
    setup.remove(inherited,
                 {"OMPI_MCA_orte_launch", "OMPI_MCA_orte_app_num", "OMPI_MCA_orte_*_uri",
                  "OMPI_MCA_orte_ess_*", "OMPI_MCA_orte_num_*", "OMPI_MCA_orte_cpu_*",
                  "OMPI_MCA_orte_*_session_dir", "OMPI_MCA_orte_bound_at_launch",
                  "OMPI_MCA_orte_externally_bound", "OMPI_MCA_orte_base_applied_binding",
                  "OMPI_MCA_orte_do_not_barrier", "OMPI_MCA_orte_precondition_transports"});
    if (inherited.contains("OMPI_MCA_orte_local_daemon_uri"))
        setup.remove(inherited, {"OMPI_MCA_orte_tmpdir_base"});
}

} // namespace

std::optional<std::string> without_library(const std::string& list, std::string_view file_name) {
    std::vector<std::string> libraries = split(list, ':');
    const auto matches = [&](const std::string& path) {
        return path.substr(path.rfind('/') + 1) == file_name;
    };
    if (std::erase_if(libraries, matches) == 0)
        return std::nullopt;
    std::erase(libraries, "");
    return join(libraries, ":");
}

std::vector<Edit> scrub_outer_launcher(const Environment& inherited) {
    Setup setup{.origin = "outer launcher's identity"};
    scrub_jobshell(setup, inherited);
    scrub_open_mpi(setup, inherited);
    setup.remove(inherited,
                 {"PMIX_NAMESPACE", "PMIX_RANK", "PMIX_ID", "PMIX_SERVER_*", "PMIX_SECURITY_MODE",
                  "PMIX_*_MODULE", "PMIX_BFROP_BUFFER_TYPE", "PMIX_DSTORE_*", "PMIX_SYSTEM_TMPDIR",
                  "PMIX_HOSTNAME", "PMIX_NODEID", "PMIX_VERSION", "PMIX_PARAM_FILE_PASSED",
                  "PMIX_LAUNCHER_*", "PMIX_KEEPALIVE_PIPE"});
    setup.remove(inherited,
                 {"PMI_*", "HYDI_*", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", "MPIR_CVAR_PMI_VERSION",
                  "MPIR_CVAR_CH3_INTERFACE_HOSTNAME", "MPICH_INTERFACE_HOSTNAME", "I_MPI_INFO_*",
                  "I_MPI_PIN_INFO", "I_MPI_PIN_MAPPING", "I_MPI_HYDRA_UUID", "I_MPI_RANK_CMD"});
    setup.remove(inherited,
                 {"JSM_NAMESPACE_*", "SLURM_PROCID", "SLURM_LOCALID", "SLURM_GTIDS", "SLURM_NODEID",
                  "SLURM_TASK_PID", "SLURM_PMI*", "LSF_PM_TASKID", "PBS_NODENUM", "PBS_VNODENUM",
                  "PALS_*", "FLUX_TASK_*", "FLUX_PMI_LIBRARY_PATH"});
    return std::move(setup.edits);
}

} // namespace jobshell
