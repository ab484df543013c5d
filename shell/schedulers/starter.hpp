#pragma once

// How the shells of other nodes are started. `launcher` is the TreePlan's.

#include "shell/model/resources.hpp"
#include "support/environment.hpp"

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>

namespace jobshell {

enum class SecretChannel : uint8_t {
    standard_input, // each command passes its stdin to the shell that it starts
    environment,    // each command passes on its whole environment
    shared_file,    // the command passes on neither stdin nor environment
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

// The inherited variables that wrongly make this process look like a task or a pool's client.
std::vector<std::string> inherited_marks(const Environment& environment);

// What the scheduler calls this machine. Match it to the plan's hosts with find_host().
std::string own_host_name(const Environment& environment);

// The caller's environment, with node-specific variables taken from this node's shell. `roots` is
// the environment that the root started the shells with, if that differs from the caller's.
Environment inherited_on_node(const Environment& callers, const Environment& nodes);
Environment inherited_on_node(const Environment& callers, const Environment& nodes,
                              const Environment& roots);

// Whether a signal that this process got from `sender` has also reached the tasks. Slurm signals
// every process of a step.
bool scheduler_signalled_tasks(pid_t sender);

// Whether a signal from `sender` reached this process's whole session, and no other node, as PBS's
// signals do.
bool scheduler_signalled_session(pid_t sender);

} // namespace jobshell
