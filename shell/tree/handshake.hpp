#pragma once

// How a shell joins the tree. It sends Hello to the root and gets its ParentAssignment. If that
// names a parent, it connects to the parent and sends its vertex, and the parent replies with the
// TreeInfo. Only then does the shell close its link to the root, so the root notices a shell that
// dies on the way.

#include "pmix_server/exchange/tree_shape.hpp"
#include "shell/model/plan.hpp"
#include "shell/tree/network.hpp"

namespace jobshell {

// What a shell must know to connect to the root.
struct RootContact {
    Endpoint root;
    std::string secret;
    std::string host; // the shell's own, as the plan spells it
    Duration timeout{};
};

// The words after jobshell's path that start a shell for another node.
namespace node_shell_words {
constexpr const char* flag = "--node-shell";       // PORT@ADDRESSES TIMEOUT SECRET [HOST]
constexpr const char* sweep_flag = "--node-sweep"; // TAG...: removes lost shells' directories
constexpr const char* secret_on_stdin = "stdin";
constexpr const char* secret_variable = "JOBSHELL_SECRET"; // any other SECRET is a file
} // namespace node_shell_words

struct Hello {
    std::string version;
    std::string host;
    uint16_t port = 0; // for its children; 0 if it found none free
    std::vector<std::string> addresses;
};

struct ParentAssignment {
    Vertex vertex = 0;
    std::optional<Endpoint> parent; // none for the root's own children
};

struct TreeInfo {
    TreePlan plan;
    // What the root started the shells with, where jobs have environments of their own.
    std::optional<Environment> root_environment;
};

} // namespace jobshell
