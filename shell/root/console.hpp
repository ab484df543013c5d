#pragma once

#include "shell/node/line_labeller.hpp"
#include "shell/plan/plan.hpp"
#include "shell/process/writer.hpp"
#include "shell/tree/tree.hpp"

#include <list>

namespace jobshell {

// The root's stdout and stderr. It writes the tasks' output and jobshell's own words, and gives
// nodes credit for more as it gets rid of theirs.
class Console {
public:
    Console(EventLoop& loop, const JobPlan& plan, Tree& tree, const Writer::OnLoss& on_loss);

    // Makes the threads, so call it after the last fork. Until then, output is only queued.
    void start();

    void write(Vertex origin, const report::Output& output);
    void say(const std::string& message);

    void limit_patience(Duration patience);
    void when_flushed(Callback on_flushed);

private:
    struct Debt {
        uint64_t due_at = 0; // once the writer has written so many bytes
        Vertex origin = 0;
        order::Credit credit;
    };
    struct Sink {
        Sink(Console& console, EventLoop& loop, int fd, const Writer::OnLoss& on_loss);

        LineLabeller labeller;
        std::deque<Debt> debts;
        Writer writer;
        Writer::Target& stream;
    };

    void settle(Sink& sink);
    void repay(Vertex origin, order::Credit credit);

    const Stdio& stdio_;
    Tree& tree_;
    uint64_t smallest_repayment_;
    std::list<Sink> sinks_; // for stdout, then stderr; just one if they are the same file
    std::map<std::pair<Vertex, Channel>, uint64_t> repayable_;
    Callback on_flushed_;
};

} // namespace jobshell
