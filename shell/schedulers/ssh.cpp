#include "shell/schedulers/ssh.hpp"

#include "shell/schedulers/scheduler.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

namespace jobshell {
namespace {

// How other launchers let a user replace ssh.
struct AgentVariables {
    const char* agent;
    const char* arguments;
    // If one of these variables names a launcher other than ssh or rsh, the two members above are
    // meant for that launcher. Slurm 23.11 and later set Hydra's in every job.
    std::array<const char*, 2> launcher;
};
constexpr AgentVariables agent_variables[] = {
    {"OMPI_MCA_plm_rsh_agent", "OMPI_MCA_plm_rsh_args", {"", ""}},
    {"OMPI_MCA_orte_rsh_agent", "", {"", ""}},
    {"PRTE_MCA_plm_ssh_agent", "PRTE_MCA_plm_ssh_args", {"", ""}},
    {"HYDRA_LAUNCHER_EXEC", "HYDRA_LAUNCHER_EXTRA_ARGS", {"HYDRA_LAUNCHER", "HYDRA_BOOTSTRAP"}},
    {"HYDRA_BOOTSTRAP_EXEC", "", {"HYDRA_LAUNCHER", "HYDRA_BOOTSTRAP"}},
    {"I_MPI_HYDRA_BOOTSTRAP_EXEC",
     "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS",
     {"I_MPI_HYDRA_BOOTSTRAP", ""}},
};

bool is_for_ssh(const AgentVariables& variables, const Environment& environment) {
    return std::ranges::all_of(variables.launcher, [&](const char* name) {
        const std::string launcher = lookup(environment, name).value_or("");
        return launcher.empty() || launcher == "ssh" || launcher == "rsh";
    });
}

// An agent may carry arguments, and "a : b" means the first that exists.
Argv find_agent(const std::string& choices, const Environment& environment) {
    for (const std::string& choice : split(choices, ':')) {
        Argv agent = split_words(choice);
        if (agent.empty())
            continue;
        if (const auto path = program_if_present(agent[0], environment)) {
            agent[0] = *path;
            return agent;
        }
    }
    throw Error(
        fmt::format("cannot find or run '{}', which is to replace ssh", printable(choices)));
}

Argv login_command(const RemoteShell& remote_shell, const std::string& host, const Argv& remote) {
    Argv command = remote_shell.command;
    const bool is_ssh = std::filesystem::path(command.at(0)).filename() == "ssh";
    if (is_ssh) // the user's options come first, and so win; a control master would outlive the job
        command.insert(command.end(),
                       {"-x", "-T", "-o", "BatchMode=yes", "-o", "ControlMaster=no"});
    if (const auto entry = remote_shell.logins.find(host); entry != remote_shell.logins.end()) {
        const RemoteShell::Login& login = entry->second;
        if (login.port != 0)
            command.insert(command.end(), {"-p", std::to_string(login.port)});
        command.push_back(login.user.empty() ? host : login.user + "@" + host);
    } else {
        command.push_back(host);
    }
    // Another agent may hand the words to a shell or run them as they are.
    return concatenated(command, is_ssh ? Argv{"exec " + join(shell_quoted(remote), " ")}
                                        : shell_quoted(remote));
}

std::vector<StartCommand> start_by_ssh(const StartRequest& request) {
    return command_for_each_host(request, [&](const std::string& host, const Argv& remote) {
        return login_command(request.remote_shell, host, remote);
    });
}

std::vector<StartCommand> start_here(const StartRequest& request) {
    return command_for_each_host(request,
                                 [](const std::string&, const Argv& remote) { return remote; });
}

} // namespace

std::vector<std::string> remote_shell_command(std::string agent, std::string arguments,
                                              const Environment& environment,
                                              std::string_view schedulers_own) {
    for (const AgentVariables& variables : agent_variables) {
        if (!is_for_ssh(variables, environment))
            continue;
        if (agent.empty())
            agent = lookup(environment, variables.agent).value_or("");
        if (arguments.empty())
            arguments = lookup(environment, variables.arguments).value_or("");
    }
    if (agent.empty() && !schedulers_own.empty())
        agent = program_if_present(std::string(schedulers_own), environment).value_or("");
    return concatenated(agent.empty() ? Argv{"ssh"} : find_agent(agent, environment),
                        split_words(arguments));
}

constexpr Scheduler ssh{.name = "ssh", .title = "ssh", .start = start_by_ssh};
constexpr Scheduler local_fork{.name = "fork", .title = "fork", .start = start_here};

} // namespace jobshell
