#pragma once

#include "shell/tree/introductions.hpp"

namespace jobshell {

// Reads the words that follow --node-shell, and fetches the secret from where they say.
Invitation invitation_from(const std::vector<std::string>& words);

// Is the shell of a node other than the root's. Returns the job's status.
int run_node_shell(const Invitation& invitation);

} // namespace jobshell
