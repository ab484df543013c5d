// A batch job inherits the environment of whoever submitted it. If a task submitted it, the job has
// variables of a step, a rank or a pool that it is no part of. So does a Flux instance that is a
// task.

#include "shell/model/caller.hpp"
#include "shell/schedulers/starter.hpp"
#include "support/process/proc.hpp"
#include "support/text.hpp"

#include <unistd.h>

namespace jobshell {
namespace {

// A launcher between the batch script and this process would have changed one of these.
constexpr std::string_view task_marks[] = {"FLUX_JOB_ID",
                                           "JOBSHELL_JOB_ID",
                                           "JOBSHELL_RANK",
                                           "JSM_NAMESPACE_",
                                           "LSF_PM_TASKID",
                                           "MPI_LOCALN",
                                           "OMPI_COMM_WORLD_",
                                           "PALS_",
                                           "PMIX_NAMESPACE",
                                           "PMIX_RANK",
                                           "PMI_",
                                           "SLURM_PTY_",
                                           "SLURM_SRUN_COMM_",
                                           "SLURM_STEPID",
                                           "SLURM_STEP_"};

// The ancestor that a scheduler started as a job's script, or Flux as its initial program. 0 if
// there is none, or if a step is nearer.
pid_t find_batch_script(const Environment& environment) {
    for (pid_t pid = getpid(), parent = 0; (parent = proc::Stat(pid).parent()) > 0; pid = parent) {
        const std::string title = proc::file(parent, "cmdline");
        const std::string name = proc::name_of(parent);
        if (title.starts_with("slurmstepd"))
            return title.find(".batch") != std::string::npos ? pid : 0;
        if (name.starts_with("flux-broker") && !environment.contains("FLUX_JOB_ID"))
            return pid;
        if (name == "pbs_mom")
            return proc::has_any_variable(pid, {"PBS_TASKNUM=1"}) ? pid : 0;
        if (name == "sge_shepherd" ||
            proc::file(pid, "cmdline").find(".lsbatch/") != std::string::npos)
            return pid;
    }
    return 0;
}

} // namespace

std::vector<std::string> inherited_marks(const Environment& environment) {
    std::vector<std::string> marks;
    for (const auto& [name, value] : environment)
        if (std::ranges::any_of(
                task_marks, [&key = name](std::string_view mark) { return key.starts_with(mark); }))
            marks.push_back(name);
    const pid_t script =
        marks.empty() && !environment.contains(pool_variable) ? 0 : find_batch_script(environment);
    if (script == 0)
        return {};
    const auto is_inherited = [&](const std::string& name) {
        const auto value = lookup(environment, name);
        return value && proc::has_any_variable(script, {name + "=" + *value});
    };
    if (!std::ranges::all_of(marks, is_inherited))
        marks.clear();
    // sbatch sets the job's count of tasks only if it was asked for one.
    if (!marks.empty() &&
        lookup(environment, "SLURM_NTASKS") == lookup(environment, "SLURM_STEP_NUM_TASKS"))
        marks.insert(marks.end(), {"SLURM_NTASKS", "SLURM_NPROCS"});
    if (is_inherited(pool_variable))
        marks.emplace_back(pool_variable);
    // A Flux instance that the script has started is found by a URI of its own.
    if (is_inherited("FLUX_URI") && is_inherited("FLUX_JOB_ID"))
        marks.emplace_back("FLUX_URI");
    return marks;
}

} // namespace jobshell
