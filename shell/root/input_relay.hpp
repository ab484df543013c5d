#pragma once

#include "shell/plan/plan.hpp"
#include "shell/tree/tree.hpp"

#include <set>

namespace jobshell {

// Sends the root's stdin to the nodes whose ranks read it, a block at a time as they take it.
class InputRelay {
public:
    InputRelay(EventLoop& loop, const JobPlan& plan, const TreeShape& shape, Tree& tree);

    void taken(Vertex origin, report::InputTaken taken);

private:
    void await_input();
    void relay_block();

    Tree& tree_;
    std::set<Vertex> readers_;
    std::set<Vertex> awaited_;
    Fd terminal_;                   // opened afresh, so that it can be non-blocking for us alone
    std::optional<Watch> readable_; // a file cannot be polled
    Timer next_look_;
};

} // namespace jobshell
