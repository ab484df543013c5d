#include "shell/cli/clients/batch_job.hpp"

#include "shell/schedulers/commands.hpp"
#include "support/installation.hpp"
#include "support/process/proc.hpp"

#include <fmt/core.h>
#include <unistd.h>

namespace jobshell::control {
namespace {

// Set for the jobshell that srun starts, which must not pass the question on again.
constexpr const char* forwarded_variable = "JOBSHELL_QUESTION_FORWARDED";

struct BatchJob {
    std::string number; // each task of a job array has its own number
    std::string state;
    std::string host;
};

// This lists all the user's jobs, since squeue complains of an id that it does not know.
std::optional<BatchJob> find_batch_job(const std::string& id, const Environment& environment) {
    if (id.find_first_not_of("0123456789_") != std::string::npos ||
        !program_if_present("squeue", environment))
        return std::nullopt;
    const std::string list =
        output_of({"squeue", "--noheader", "--array", "--user=" + std::to_string(getuid()),
                   "--format=%i %A %T %B"},
                  environment);
    for (const std::string& line : split(list, '\n'))
        if (const Argv words = split(line, ' ');
            words.size() == 4 && (words[0] == id || words[1] == id))
            return BatchJob{words[1], words[2], words[3]};
    return std::nullopt;
}

const char* question_option(View view) {
    switch (view) {
    case View::ps:
        return "--ps";
    case View::ps_json:
        return "--ps=json";
    case View::stacks_json:
        return "--stacks=json";
    case View::stacks_svg:
        return "--stacks=svg";
    default:
        return "--stacks";
    }
}

} // namespace

bool runs_in_batch_job(pid_t pid, const std::string& id) {
    const std::vector<std::string> parts = split(id, '_');
    if (parts.size() != 2)
        return proc::has_any_variable(pid, {"SLURM_JOB_ID=" + id});
    return proc::has_any_variable(pid, {"SLURM_ARRAY_JOB_ID=" + parts[0]}) &&
           proc::has_any_variable(pid, {"SLURM_ARRAY_TASK_ID=" + parts[1]});
}

void ask_on_batch_host(const std::string& id, const CommandLine& command) {
    Environment environment = own_environment();
    if (const auto host = lookup(environment, forwarded_variable))
        throw Error(fmt::format(
            "Slurm job {} runs no {} on {}, where its script runs", printable(id),
            id == command.job_id ? "jobshell" : "job " + printable(command.job_id), *host));
    // Drop the settings of another allocation or the user's profile, which would affect srun or
    // squeue.
    std::erase_if(environment, [](const auto& variable) {
        const std::string& name = variable.first;
        return (name.starts_with("SLURM_") && !name.starts_with("SLURM_CONF") &&
                name != "SLURM_JWT") ||
               name.starts_with("SRUN_") || name.starts_with("SQUEUE_");
    });
    std::optional<BatchJob> job;
    try {
        job = find_batch_job(id, environment);
    } catch (const Error&) {
        return; // squeue has said why
    }
    const std::optional<std::string> srun = program_if_present("srun", environment);
    if (!job || !srun)
        return;
    if (job->state != "RUNNING")
        throw Error(fmt::format("Slurm job {} is {}", id, lower_case(job->state)));
    environment[forwarded_variable] = job->host;
    const Argv argv{"srun",
                    "--jobid=" + job->number,
                    "--overlap",
                    "--nodes=1",
                    "--ntasks=1",
                    "--nodelist=" + job->host,
                    "--mem=0",
                    "--gres=none",
                    "--mpi=none",
                    "--input=none",
                    "--chdir=/",
                    "--quiet",
                    "--job-name=jobshell-ask",
                    installation::executable(),
                    question_option(command.view),
                    "--job",
                    command.job_id};
    const std::vector<std::string> variables = assignments(environment);
    execve(srun->c_str(), c_strings(argv).data(), c_strings(variables).data());
    throw system_error("cannot run " + *srun);
}

} // namespace jobshell::control
