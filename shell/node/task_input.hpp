#pragma once

#include "shell/model/plan.hpp"
#include "shell/tree/messages.hpp"
#include "support/event_loop.hpp"

namespace jobshell {

// Gives each task its stdin, and feeds it the blocks that the root relays.
class TaskInput {
public:
    // With `callers_stdin`, the one reading rank gets that descriptor itself, so that input it
    // leaves unread stays for the caller.
    TaskInput(EventLoop& loop, const JobPlan& plan, const std::vector<Rank>& ranks,
              Fd callers_stdin, std::function<void(report::InputTaken)> acknowledge);

    // From now on this rank reads from `terminal`, whose other side is `master`.
    void use_terminal(Rank rank, Fd terminal, Fd master);
    Fd open(Rank rank);
    void close(Rank rank);
    void feed(const order::Input& input);

private:
    struct Reader {
        Reader(TaskInput& owner, Rank rank, Pipe ends);

        Pipe pipe;
        size_t position = 0; // in all the input so far
        Watch writable;
        Fd terminal; // the task's side of `pipe`, if that is a terminal
        bool holds_end_of_file = false;
        Timer retry;
    };

    static std::string_view part_for_terminal(Reader& reader, std::string_view rest);
    void write(Rank rank);
    void settle();

    EventLoop& loop_;
    std::function<void(report::InputTaken)> acknowledge_;
    RankSet reading_ranks_;
    Fd callers_stdin_;
    std::map<Rank, Reader> readers_;
    size_t most_backlog_;
    std::string backlog_; // what some reader has yet to get
    size_t backlog_start_ = 0;
    bool owes_acknowledgement_ = false;
    bool at_end_ = false;
};

} // namespace jobshell
