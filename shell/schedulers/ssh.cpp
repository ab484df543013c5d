#include "shell/schedulers/scheduler.hpp"
#include "support/text.hpp"

namespace jobshell {
namespace {

std::vector<StartCommand> start(const StartRequest& request) {
    return command_for_each_host(request, [](const std::string& host, const Argv& remote) {
        // A control master would outlive the job.
        return concatenated({"ssh", "-x", "-T", "-o", "BatchMode=yes", "-o", "ControlMaster=no"},
                            {host, "exec " + join(shell_quoted(remote), " ")});
    });
}

} // namespace

constexpr Scheduler ssh{"ssh", "ssh", "", nullptr, SecretChannel::standard_input, start};

} // namespace jobshell
