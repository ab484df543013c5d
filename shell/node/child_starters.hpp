#pragma once

#include "shell/node/starter_process.hpp"
#include "shell/tree/tree.hpp"

#include <set>

namespace jobshell {

// Runs ssh for this shell's children, so that the root need not hold a client for every node.
class ChildStarters {
public:
    ChildStarters(EventLoop& loop, Children& children, Tree& tree);

    void start(const order::StartShell& order);
    void stop_waiting_for(Vertex child) { awaited_.erase(child); }
    std::string last_output(Vertex child);
    // Gives the children a moment to exit, so that they are gone when the root is.
    void when_ended(Callback on_ended);

private:
    void ended(Vertex child);

    EventLoop& loop_;
    Children& children_;
    Tree& tree_;
    std::map<Vertex, StarterProcess> starters_;
    std::set<Vertex> awaited_;
    Callback on_ended_;
    Timer deadline_;
};

} // namespace jobshell
