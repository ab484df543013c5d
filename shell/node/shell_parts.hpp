#pragma once

#include "shell/node/scratch.hpp"
#include "shell/process/children.hpp"
#include "shell/tree/introductions.hpp"
#include "shell/tree/tree.hpp"

namespace jobshell {

// What every shell is made of, the root included. The order is that in which they must be undone.
struct ShellParts {
    ShellParts(EventLoop& event_loop, const Briefing& job, Vertex vertex, Environment environment,
               size_t starters, Tree::Handlers handlers);

    EventLoop& loop;
    const Briefing& briefing;
    Vertex self;
    NodeId node; // past the last one on a root that runs no tasks
    Environment inherited;
    Tree tree;
    Scratch scratch;
    Guardian guardian;
    Children children;
};

// Tells the root if `work` throws, and returns whether it did.
bool report_failure_of(Tree& tree, const Callback& work);

// Runs the loop until it is stopped. An exception fails the job but not the shell, which still has
// tasks to end and messages to pass on.
void run_through_failures(ShellParts& shell);

} // namespace jobshell
