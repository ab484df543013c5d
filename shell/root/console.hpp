#pragma once

#include "shell/node/line_labeller.hpp"
#include "shell/process/writer.hpp"
#include "shell/tree/tree.hpp"

#include <list>

namespace jobshell {

// The caller's stdout and stderr. It writes the tasks' output and jobshell's own words, and gives
// nodes credit for more as it gets rid of theirs.
class Console {
public:
    Console(EventLoop& loop, const Stdio& stdio, Tree& tree, int out, int err,
            const Writer::OnLoss& on_loss);

    void write(const JobSpec& job, Vertex origin, const report::Output& output);
    void say(const std::string& message);
    void print(const std::string& own_lines);

    void set_deadline(const OutputDeadline& deadline);
    void forget(JobId job);
    void when_flushed(Callback on_flushed);

private:
    struct Debt {
        uint64_t due_at = 0; // once the writer has written so many bytes
        JobId job = 0;
        Vertex origin = 0;
        order::Credit credit;
        uint64_t smallest_repayment = 0;
    };
    struct Sink {
        Sink(Console& console, EventLoop& loop, int fd, const char* name,
             const Writer::OnLoss& on_loss);

        LineLabeller labeller;
        std::deque<Debt> debts;
        Writer writer;
        Writer::Target& stream;
    };

    void settle(Sink& sink);
    void repay(const Debt& debt);

    const Stdio& stdio_;
    Tree& tree_;
    std::list<Sink> sinks_; // for stdout, then stderr; just one if they are the same file
    std::map<JobId, std::map<std::pair<Vertex, Channel>, uint64_t>> repayable_;
    Callback on_flushed_;
};

} // namespace jobshell
