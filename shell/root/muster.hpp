#pragma once

#include "shell/node/shell_parts.hpp"
#include "shell/tree/door.hpp"

namespace jobshell {

// The root's open port, and what a shell needs in order to call it.
struct Doorway {
    Doorway(const std::string& interface, Duration patience);

    Fd socket;
    Invitation invitation;
};

// Builds the tree: it takes each shell's call, and posts the shell under its parent.
class Muster {
public:
    // A shell that cannot take part throws from the loop.
    Muster(ShellParts& root, Doorway doorway, std::function<void(const std::string& host)> on_call);

    std::vector<std::string> silent_hosts() const;
    void close();

private:
    struct Caller {
        Endpoint endpoint;
        std::shared_ptr<Link> link;
    };

    void take_call(const std::shared_ptr<Link>& link, const Hello& hello);
    void post(Vertex vertex, Vertex parent);

    ShellParts& root_;
    TreeShape shape_;
    std::string briefing_;
    std::function<void(const std::string&)> on_call_;
    std::map<Vertex, Caller> callers_;
    Door door_;
};

} // namespace jobshell
