#pragma once

// How a shell finds its place. It says Hello to the root and gets its Posting. If that names a
// parent, it hangs up, calls the parent and sends its vertex. Its parent then sends the Briefing.

#include "pmix_server/exchange/tree_shape.hpp"
#include "shell/plan/plan.hpp"
#include "shell/tree/network.hpp"

namespace jobshell {

// What a shell must know to call the root.
struct Invitation {
    Endpoint root;
    std::string secret;
    std::string host; // the shell's own, as the JobPlan spells it
    Duration patience{};
};

// The words after jobshell's path that start a shell for another node.
namespace node_shell_words {
constexpr const char* flag = "--node-shell"; // PORT@ADDRESSES PATIENCE SECRET [HOST]
constexpr const char* secret_on_stdin = "stdin";
constexpr const char* secret_variable = "JOBSHELL_SECRET"; // any other SECRET is a file
} // namespace node_shell_words

struct Hello {
    std::string version;
    std::string host;
    uint16_t port = 0; // for its children
    static auto fields(auto& self) { return std::tie(self.version, self.host, self.port); }
};

struct Posting {
    Vertex vertex = 0;
    std::optional<Endpoint> parent; // none for the root's own children
    static auto fields(auto& self) { return std::tie(self.vertex, self.parent); }
};

struct Briefing {
    TreePlan tree;
    JobPlan plan;
    std::string name_space;
    uint32_t umask = 0;

    TreeShape shape() const {
        return {static_cast<uint32_t>(plan.hosts.size()), tree.root_node, tree.fanout};
    }
    static auto fields(auto& self) {
        return std::tie(self.tree, self.plan, self.name_space, self.umask);
    }
};

} // namespace jobshell
