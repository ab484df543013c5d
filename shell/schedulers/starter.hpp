#pragma once

// How the shells of other nodes are started. `launcher` is the TreePlan's.

#include "support/environment.hpp"

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>

namespace jobshell {

enum class SecretChannel : uint8_t {
    standard_input, // each command passes its stdin to the shell that it starts
    environment,    // each command passes on its whole environment
    shared_file,    // neither
};

// What the launcher "ssh" runs.
struct RemoteShell {
    struct Login {
        std::string user;  // empty for the default
        uint16_t port = 0; // 0 for the default
    };

    std::vector<std::string> command{"ssh"}; // and the arguments that go before the host
    std::map<std::string, Login> logins;     // by host
};

// The remote shell's argv: jobshell's absolute path and some words. `host` is empty when one
// command starts the shells of several hosts; each of those then tells the root its
// own_host_name().
using RemoteArgv = std::function<std::vector<std::string>(const std::string& host)>;

// One copy for what may be thousands of commands.
class SharedEnvironment {
public:
    explicit SharedEnvironment(Environment environment)
        : environment_(std::make_shared<const Environment>(std::move(environment))) {}
    operator const Environment&() const { return *environment_; }

private:
    std::shared_ptr<const Environment> environment_;
};

struct StartCommand {
    std::vector<std::string> argv; // argv[0] is looked up on the PATH of `environment`
    SharedEnvironment environment;
    std::vector<std::string> hosts;
};

SecretChannel secret_channel(std::string_view launcher);

std::vector<StartCommand> start_commands(std::string_view launcher,
                                         const std::vector<std::string>& hosts,
                                         const RemoteArgv& remote_argv,
                                         const Environment& environment,
                                         const RemoteShell& remote_shell = {});

// Such as "slurm-1234". Empty outside an allocation.
std::string allocation_id(const Environment& environment);

// What the scheduler calls this machine. Match it to the plan's hosts with find_host().
std::string own_host_name(const Environment& environment);

// The caller's environment, with the variables that belong to a node taken from this node's shell.
// `roots` is the one that the root started the shells with, where that is not the caller's.
Environment inherited_on_node(const Environment& callers, const Environment& nodes);
Environment inherited_on_node(const Environment& callers, const Environment& nodes,
                              const Environment& roots);

// Whether a signal that this process got from `sender` has also reached the tasks. Slurm signals
// every process of a step.
bool scheduler_signalled_tasks(pid_t sender);

} // namespace jobshell
