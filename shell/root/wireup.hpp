#pragma once

#include "shell/tree/handshake.hpp"
#include "shell/tree/link_listener.hpp"
#include "shell/tree/tree.hpp"

namespace jobshell {

// The root's open port, and what a shell needs in order to call it.
struct RootPort {
    RootPort(const std::string& interface, PortRange range, Duration timeout);

    Fd socket;
    RootContact contact;
};

// Takes the calls of a batch of shells, and sends each to its parent in the tree.
class Wireup {
public:
    struct Handlers {
        std::function<void(const std::string& host)> on_call;
        // It called, and was gone before it had reached its parent.
        std::function<void(Vertex, const std::string& why)> on_lost;
    };

    // `hosts` and `vertices` go together. A shell that cannot take part is a failure of `loop`.
    Wireup(EventLoop& loop, Tree& tree, const TreeInfo& info, RootPort port,
           std::vector<std::string> hosts, std::vector<Vertex> vertices, Handlers handlers);

    bool has_called(Vertex vertex) const { return callers_.contains(vertex); }
    void close();

private:
    struct Caller {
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
    std::map<Vertex, Caller> callers_;
    LinkListener listener_;
};

} // namespace jobshell
