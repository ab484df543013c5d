#pragma once

#include "shell/tree/handshake.hpp"

namespace jobshell {

// Reads the words that follow --node-shell, and fetches the secret from where they say.
RootContact root_contact_from(const std::vector<std::string>& words);

// Runs the shell of a node other than the root's. Returns jobshell's exit status.
int run_node_shell(const RootContact& contact);

} // namespace jobshell
