// PyTorch and JAX load no PMI client. They learn their place in a job from variables.

#include "personalities/mpis/personality.hpp"

namespace jobshell {
namespace {

// What torchrun sets.
void set_up_torch(const Context& context, Setup& setup) {
    (is_spectrum_loaded(context.environment) ? spectrum_personality : generic_personality)
        .apply(context, setup);
    for (const char* name : {"RANK", "ROLE_RANK"})
        setup.set_rank_variable(name, "{{rank}}");
    for (const char* name : {"WORLD_SIZE", "ROLE_WORLD_SIZE"})
        setup.set_rank_variable(name, "{{size}}");
    setup.set_rank_variable("LOCAL_RANK", "{{local_rank}}");
    setup.set_rank_variable("LOCAL_WORLD_SIZE", "{{local_size}}");
    setup.set_rank_variable("GROUP_RANK", "{{node}}");
    setup.set_per_task("MASTER_ADDR", "{{first_host}}");
    setup.set_per_task("MASTER_PORT", "{{free_port}}");

    // This tells Lightning and others not to start the ranks themselves.
    setup.set("TORCHELASTIC_RUN_ID", context.job.job_id);
    setup.set("TORCHELASTIC_RESTART_COUNT", "0");
    setup.set("TORCHELASTIC_MAX_RESTARTS", "0");
    // If this were set, rank 0 would wait for torchrun to open MASTER_PORT.
    setup.remove(context.job.inherited, {"TORCHELASTIC_USE_AGENT_STORE"});
}

} // namespace

// JAX takes its coordinator's host from mpirun's address, and derives a port from the job's number.
// Open MPI 3 and 4 would take that address as proof of an mpirun, and then refuse to connect to
// other jobs. They prefer a parameter's long name, under which they find it empty.
void name_jax_coordinator(const Context& context, Setup& setup) {
    setup.set_per_task("OMPI_MCA_orte_hnp_uri",
                       context.job.job_id + ".0;tcp://{{first_address}}:0");
    setup.set("OMPI_MCA_orte_orte_hnp_uri", "");
}

const Personality torch_personality{"torch",           "PyTorch",
                                    Protocol::unknown, [](const Library&) { return false; },
                                    set_up_torch,      Tunable::threads | Tunable::any_mpi};

} // namespace jobshell
