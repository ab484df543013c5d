#include "shell/cli/help.hpp"
#include "shell/installation.hpp"
#include "shell/plan/describe.hpp"
#include "shell/plan/planner.hpp"
#include "shell/root/run_job.hpp"
#include "support/error.hpp"
#include "support/fd.hpp"

namespace {

using namespace jobshell;

int show(const std::string& text) {
    if (const int error = write_all(STDOUT_FILENO, text))
        throw system_error("cannot write to standard output", error);
    return 0;
}

int run(const std::vector<std::string>& words) {
    using Action = CommandLine::Action;
    const CommandLine command = parse_command_line(words);
    if (command.action == Action::help)
        return show(help_text());
    if (command.action == Action::version)
        return show("jobshell " + installation::version() + "\n");

    const Plan plan = make_plan(command, own_environment());
    announce(plan, command);
    if (command.action == Action::dry_run)
        return show(plan_as_text(plan));
    if (command.action == Action::dry_run_json)
        return show(plan_as_json(plan));
    return run_job(plan);
}

} // namespace

int main(int argc, char** argv) {
    try {
        return run({argv + 1, argv + argc});
    } catch (const std::exception& failure) {
        write_all(STDERR_FILENO, std::string("jobshell: ") + failure.what() + "\n");
        const auto* error = dynamic_cast<const Error*>(&failure);
        return error != nullptr ? error->status() : exit_status::own_error;
    }
}
