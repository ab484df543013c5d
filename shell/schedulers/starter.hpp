#pragma once

// How the shells of other nodes are started. `launcher` is the Plan's.

#include "support/environment.hpp"

#include <cstdint>
#include <functional>

namespace jobshell {

enum class SecretChannel : uint8_t {
    standard_input, // each command passes its stdin to the shell that it starts
    environment,    // each command passes on its whole environment
    shared_file,    // neither
};

// The remote shell's argv: jobshell's absolute path and some words. `host` is empty when one
// command starts the shells of several hosts; each of those then tells the root its
// own_host_name().
using RemoteArgv = std::function<std::vector<std::string>(const std::string& host)>;

struct StartCommand {
    std::vector<std::string> argv; // argv[0] is looked up on the PATH of `environment`
    Environment environment;
    std::vector<std::string> hosts;
};

SecretChannel secret_channel(std::string_view launcher);

std::vector<StartCommand> start_commands(std::string_view launcher,
                                         const std::vector<std::string>& hosts,
                                         const RemoteArgv& remote_argv,
                                         const Environment& environment);

// What the scheduler calls this machine. Match it to the Plan's hosts with find_host().
std::string own_host_name(const Environment& environment);

// The caller's environment, with the variables that describe a node taken from this node's shell.
Environment inherited_on_node(const Environment& callers, const Environment& nodes);

} // namespace jobshell
