#include "shell/cli/srun.hpp"
#include "shell/schedulers/slurm.hpp"
#include "support/local_socket.hpp"
#include "support/process/own_process.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

namespace jobshell {
namespace {

// srun reads these as options that only Slurm can honour.
constexpr const char* slurms_own_variables[] = {
    "SLURM_BCAST",       "SLURM_CPU_FREQ_REQ", "SLURM_EPILOG",   "SLURM_EXTERNAL_LAUNCHER",
    "SLURM_GPU_FREQ",    "SLURM_HET_SIZE",     "SLURM_HOSTFILE", "SLURM_PROLOG",
    "SLURM_TASK_EPILOG", "SLURM_TASK_PROLOG",  "SRUN_CONTAINER"};

// A script starts a command that ends in & with both of these ignored.
bool is_in_background() {
    return is_ignored(SIGINT) && is_ignored(SIGQUIT);
}

// The turn is a socket's name. Its holder accepts no caller, so they all wake when it ends.
Fd take_turn(const std::string& name, bool waits) {
    constexpr int most_refusals = 500; // the holder has yet to listen, or is no jobshell
    bool has_waited = false;
    for (int refusals = 0; refusals < most_refusals;) {
        if (Fd turn = local_socket::bind_to(name); turn && listen(turn.get(), SOMAXCONN) == 0)
            return turn;
        if (!waits)
            break;
        const Fd holder = local_socket::connect_at_once(name);
        if (holder && !local_socket::peer_is_same_user(holder.get()))
            break;
        if (holder && !std::exchange(has_waited, true))
            write_all(STDERR_FILENO, own_lines("waiting for the CPUs that another step has; "
                                               "--overlap would share them"));
        refusals = holder ? 0 : refusals + 1;
        pollfd ended{holder.get(), POLLIN, 0};
        poll(&ended, 1, holder ? -1 : 10);
    }
    throw Error("another step is running; jobshell keeps steps apart only under --pool");
}

} // namespace

Fd take_turn_among_steps(const CommandLine& command, const JobRequest& job,
                         const Environment& environment) {
    if (environment.contains(pool_variable) || command.step.overlaps ||
        lookup(environment, "SLURM_OVERLAP").value_or("0") != "0")
        return {};
    const Allocation allocation = slurm.read_allocation(environment);
    uint64_t cpus = 0;
    for (const Host& host : allocation.components.at(0).hosts.hosts())
        cpus += host.limit.value_or(host.slots);
    uint64_t tasks = 0;
    for (const AppRequest& app : job.apps)
        tasks += app.tasks.value_or(0);
    const bool has_all_cpus =
        tasks * std::max(job.apps[0].share.value_or(TaskShare()).cpus, 1U) >= cpus;
    const bool has_all_tasks = allocation.tasks ? tasks >= *allocation.tasks
                                                : !command.stated.contains("-n") &&
                                                      !command.stated.contains("--nodes") &&
                                                      !command.step.is_exact;
    if (!has_all_cpus && !has_all_tasks && (command.step.is_exact || is_in_background()))
        throw Error(
            "the step is to run beside others; jobshell keeps steps apart only under --pool");
    if (job.dry_run != JobRequest::DryRun::no)
        return {};
    return take_turn(fmt::format("jobshell-step-{}-{}", geteuid(), job_id(slurm, environment)),
                     has_all_cpus);
}

void check_step_environment(const Environment& environment) {
    for (const char* name : slurms_own_variables)
        if (environment.contains(name))
            throw Error(std::string("only Slurm can honour ") + name);
    if (first_missing(slurm.job_variables, environment) ||
        first_missing(slurm.host_variables, environment))
        throw Error("this is no Slurm allocation");
    if (is_in_numbered_step(environment) || environment.contains("JOBSHELL_RANK"))
        throw Error("this is a task of another step");
}

void execute_real_srun(const std::vector<std::string>& words, const Error& why) {
    const std::optional<std::string> srun = find_real_srun(own_environment());
    if (!srun)
        throw Error(std::string(why.what()) + "; and Slurm's own srun is not on the PATH");
    if (std::ranges::any_of(words, [](const std::string& word) {
            return word == "-v" || word == "--verbose" || word.starts_with("-vv");
        }))
        write_all(STDERR_FILENO, own_lines("running " + *srun + ": " + why.what()));
    const Argv argv = concatenated({"srun"}, words);
    execv(srun->c_str(), c_strings(argv).data());
    throw system_error("cannot run " + *srun);
}

} // namespace jobshell
