#pragma once

#include "shell/tree/handshake.hpp"
#include "shell/tree/link_listener.hpp"
#include "shell/tree/tree.hpp"

namespace jobshell {

// The root's open port, and what a shell needs in order to connect to it.
struct RootPort {
    RootPort(const std::string& interface, PortRange range, Duration timeout);

    Fd socket;
    RootContact contact;
};

// Accepts the connections of a batch of shells, and directs each shell to its parent in the tree.
class Wireup {
public:
    struct Handlers {
        std::function<void(const std::string& host)> on_call;
        // A shell connected to the root, but was lost before it reached its parent.
        std::function<void(Vertex, const std::string& why)> on_lost;
        std::function<bool(const std::string& host)> may_call_twice;
    };

    // `hosts` and `vertices` go together. A shell that cannot take part is a failure of `loop`.
    Wireup(EventLoop& loop, Tree& tree, const TreeInfo& info, RootPort port,
           std::vector<std::string> hosts, std::vector<Vertex> vertices, Handlers handlers);

    bool has_connected(Vertex vertex) const { return callers_.contains(vertex); }
    void close();

private:
    struct JoiningShell {
        Endpoint endpoint;
        std::shared_ptr<Link> link;
    };

    void take_call(const std::shared_ptr<Link>& link, const Hello& hello);
    void assign(Vertex vertex, Vertex parent);

    Tree& tree_;
    const TreePlan& plan_;
    std::shared_ptr<const std::string> encoded_info_;
    std::vector<std::string> hosts_;
    std::vector<Vertex> vertices_;
    Handlers handlers_;
    std::map<Vertex, JoiningShell> callers_;
    LinkListener listener_;
};

} // namespace jobshell
