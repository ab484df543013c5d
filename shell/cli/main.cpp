#include "personalities/outer_launcher.hpp"
#include "shell/cli/clients/ask.hpp"
#include "shell/cli/clients/pool_client.hpp"
#include "shell/cli/help.hpp"
#include "shell/cli/job_request.hpp"
#include "shell/cli/srun.hpp"
#include "shell/node/node_shell.hpp"
#include "shell/node/scratch.hpp"
#include "shell/placement/topology.hpp"
#include "shell/plan/planner.hpp"
#include "shell/root/control/protocol.hpp"
#include "shell/root/join/join.hpp"
#include "shell/root/pool/run_pool.hpp"
#include "shell/root/run_job.hpp"
#include "shell/schedulers/commands.hpp"
#include "shell/schedulers/starter.hpp"
#include "support/installation.hpp"
#include "support/process/own_process.hpp"
#include <filesystem>

namespace {

using namespace jobshell;
using Action = CommandLine::Action;
using DryRun = JobRequest::DryRun;

struct Invocation {
    CommandLine command;
    JobRequest request; // empty unless the command line asks for a job or a pool
    Fd step_turn;
};

Invocation read_command_line(const std::string& called_as, const std::vector<std::string>& words,
                             const Caller& caller) {
    const bool is_srun = dialect_of(called_as) == Dialect::srun;
    try {
        if (is_srun)
            check_step_environment(caller.environment);
        Invocation invocation{parse_command_line(words, called_as)};
        auto& [command, request, step_turn] = invocation;
        if (command.action == Action::run || command.action == Action::pool)
            request = make_request(command, caller);
        if (is_srun && command.action == Action::run)
            step_turn = take_turn_among_steps(command, request, caller.environment);
        return invocation;
    } catch (const Error& why) {
        if (is_srun)
            execute_real_srun(words, why);
        throw;
    }
}

// Under an outer jobshell, re-executes this program without the preloaded native client, which
// would otherwise intercept the shell's calls to OpenPMIx.
void shed_native_client(char** argv) {
    const char* preloaded = std::getenv("LD_PRELOAD");
    if (preloaded == nullptr)
        return;
    const std::string client = std::filesystem::path(installation::native_client()).filename();
    const auto rest = without_library(replaced(preloaded, " ", ":"), client);
    if (!rest)
        return;
    if (rest->empty())
        unsetenv("LD_PRELOAD");
    else
        setenv("LD_PRELOAD", rest->c_str(), 1);
    checked(execv(installation::executable().c_str(), argv), "cannot start jobshell again");
}

int run_joined(const JobRequest& request, const Caller& caller) {
    auto role = meet_other_shells(caller.environment, request.settings.config->options);
    if (auto* root = std::get_if<JoinedAsRoot>(&role))
        return run_job(plan_run(request, caller, root->hosts), std::move(root->port));
    return run_node_shell(std::get<RootContact>(role));
}

int run(const std::string& called_as, const std::vector<std::string>& words) {
    if (!words.empty() && words[0] == node_shell_words::flag)
        return run_node_shell(root_contact_from({words.begin() + 1, words.end()}));
    if (!words.empty() && words[0] == node_shell_words::sweep_flag) {
        remove_scratch_of({words.begin() + 1, words.end()});
        return 0;
    }
    for (const std::string& name : inherited_marks(own_environment()))
        unsetenv(name.c_str());
    const Caller caller = own_caller();
    const auto [command, request, step_turn] = read_command_line(called_as, words, caller);
    if (command.action == Action::help || command.action == Action::help_all)
        return show(help_text(command.dialect, command.action == Action::help_all));
    if (command.action == Action::version)
        return show(version_text(command.dialect));
    if (command.action == Action::inspect)
        return control::ask_about_job(command);
    if (command.action == Action::pool)
        return run_pool(request, caller);
    if (const auto pool = lookup(caller.environment, pool_variable)) {
        if (request.hosts.join)
            throw Error("--join cannot be used in a pool, whose shells run already");
        return submit_to_pool(*pool, concatenated({called_as}, words), request, caller);
    }
    if (request.hosts.join && request.dry_run == DryRun::no)
        return run_joined(request, caller);
    return run_job(plan_run(request, caller));
}

} // namespace

int main(int argc, char** argv) {
    try {
        shed_native_client(argv);
        fill_closed_streams();
        disable_hwloc_plugins();
        exit_process(run(argv[0], {argv + 1, argv + argc}));
    } catch (const std::exception& exception) {
        const Error error = as_error(exception);
        write_all(STDERR_FILENO, fatal_message(error));
        exit_process(error.status());
    }
}
