#include "shell/cli/help.hpp"
#include "shell/control/ask.hpp"
#include "shell/join/join.hpp"
#include "shell/node/node_shell.hpp"
#include "shell/plan/describe.hpp"
#include "shell/plan/planner.hpp"
#include "shell/pool/client.hpp"
#include "shell/pool/run_pool.hpp"
#include "shell/process/own_process.hpp"
#include "shell/run/run_job.hpp"

namespace {

using namespace jobshell;
using Action = CommandLine::Action;

int show(const std::string& text) {
    if (const int error = write_all(STDOUT_FILENO, text))
        throw system_error("cannot write to standard output", error);
    return 0;
}

int carry_out(const CommandLine& command, const Caller& caller, Plan plan,
              std::optional<RootPort> port = std::nullopt) {
    announce(plan, command);
    if (command.action == Action::dry_run)
        return show(plan_as_text(plan));
    if (command.action == Action::dry_run_json)
        return show(plan_as_json(plan));
    return run_job(command, caller, std::move(plan), std::move(port));
}

int run_joined(const CommandLine& command, const Caller& caller) {
    auto role = meet_other_shells(caller.environment, read_config(command, caller).options);
    if (auto* root = std::get_if<JoinedAsRoot>(&role))
        return carry_out(command, caller, make_plan(command, caller, root->hosts),
                         std::move(root->port));
    return run_node_shell(std::get<RootContact>(role));
}

int run(const std::string& called_as, const std::vector<std::string>& words) {
    if (!words.empty() && words[0] == node_shell_words::flag)
        return run_node_shell(root_contact_from({words.begin() + 1, words.end()}));
    const CommandLine command = parse_command_line(words, called_as);
    if (command.action == Action::help)
        return show(help_text(command.dialect));
    if (command.action == Action::version)
        return show(version_text(command.dialect));
    if (command.action >= Action::ps && command.action <= Action::stacks_svg)
        return control::ask_about_job(command);
    const Caller caller = own_caller();
    if (command.action == Action::pool)
        return run_pool(command, caller);
    if (const auto pool = lookup(caller.environment, control::pool_variable))
        return submit_to_pool(*pool, command, {called_as, words, caller});
    if (command.join && command.action == Action::run)
        return run_joined(command, caller);
    return carry_out(command, caller, make_plan(command, caller));
}

} // namespace

// It ends without exit handlers, since a stuck writer may still be running.
int main(int argc, char** argv) {
    try {
        shed_native_client(argv);
        fill_closed_streams();
        _exit(run(argv[0], {argv + 1, argv + argc}));
    } catch (const std::exception& exception) {
        const Error error = as_error(exception);
        write_all(STDERR_FILENO, std::string("jobshell: ") + error.what() + "\n");
        _exit(error.status());
    }
}
