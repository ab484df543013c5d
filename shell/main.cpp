#include "shell/cli/help.hpp"
#include "shell/installation.hpp"
#include "shell/join/join.hpp"
#include "shell/node/node_shell.hpp"
#include "shell/plan/describe.hpp"
#include "shell/plan/planner.hpp"
#include "shell/process/own_process.hpp"
#include "shell/root/run_job.hpp"

namespace {

using namespace jobshell;
using Action = CommandLine::Action;

int show(const std::string& text) {
    if (const int error = write_all(STDOUT_FILENO, text))
        throw system_error("cannot write to standard output", error);
    return 0;
}

int carry_out(const CommandLine& command, Plan plan,
              std::optional<Doorway> doorway = std::nullopt) {
    announce(plan, command);
    if (command.action == Action::dry_run)
        return show(plan_as_text(plan));
    if (command.action == Action::dry_run_json)
        return show(plan_as_json(plan));
    return run_job(std::move(plan), std::move(doorway));
}

int run_joined(const CommandLine& command, const Environment& environment) {
    auto role = meet_other_shells(environment, read_config(command, environment).options);
    if (auto* root = std::get_if<JoinedAsRoot>(&role))
        return carry_out(command, make_plan(command, environment, root->hosts),
                         std::move(root->doorway));
    return run_node_shell(std::get<Invitation>(role));
}

int run(const std::vector<std::string>& words) {
    if (!words.empty() && words[0] == node_shell_words::flag)
        return run_node_shell(invitation_from({words.begin() + 1, words.end()}));
    const CommandLine command = parse_command_line(words);
    if (command.action == Action::help)
        return show(help_text());
    if (command.action == Action::version)
        return show("jobshell " + installation::version() + "\n");
    if (command.join && command.action == Action::run)
        return run_joined(command, own_environment());
    return carry_out(command, make_plan(command, own_environment()));
}

} // namespace

// It ends without exit handlers, since a stuck writer may still be running.
int main(int argc, char** argv) {
    try {
        shed_native_client(argv);
        fill_closed_streams();
        _exit(run({argv + 1, argv + argc}));
    } catch (const std::exception& exception) {
        const Error error = as_error(exception);
        write_all(STDERR_FILENO, std::string("jobshell: ") + error.what() + "\n");
        _exit(error.status());
    }
}
