#pragma once

#include "shell/plan/plan.hpp"
#include "shell/tree/messages.hpp"
#include "support/event_loop.hpp"

namespace jobshell {

// Whether the one rank that reads is beside the root and gets the root's stdin itself, so that
// what it leaves unread stays for the caller. Only the root can tell.
bool hands_over_stdin(const JobPlan& plan, std::optional<NodeId> root_node);

// Gives each task its stdin, and feeds it the blocks that the root relays.
class TaskInput {
public:
    TaskInput(EventLoop& loop, const JobPlan& plan, const std::vector<Rank>& ranks, bool on_root,
              std::function<void(report::InputTaken)> acknowledge);

    Fd open(Rank rank);
    void close(Rank rank);
    void feed(const order::Input& input);

private:
    struct Reader {
        Reader(TaskInput& owner, Rank rank, Pipe ends);

        Pipe pipe;
        size_t position = 0; // in all the input so far
        Watch writable;
    };

    void write(Rank rank);
    void settle();

    EventLoop& loop_;
    std::function<void(report::InputTaken)> acknowledge_;
    std::optional<Rank> direct_reader_;
    std::map<Rank, Reader> readers_;
    size_t most_backlog_;
    std::string backlog_; // what some reader has yet to get
    size_t backlog_start_ = 0;
    bool owes_acknowledgement_ = false;
    bool at_end_ = false;
};

} // namespace jobshell
