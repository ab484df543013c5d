#pragma once

#include "shell/node/line_labeller.hpp"
#include "shell/root/help_messages.hpp"
#include "shell/tree/tree.hpp"
#include "support/process/writer.hpp"

#include <list>

namespace jobshell {

// The caller's stdout and stderr. It writes the tasks' output and jobshell's messages, and grants
// each node more credit as that node's output is written.
class Console {
public:
    Console(EventLoop& loop, const Stdio& stdio, Tree& tree, int out, int err,
            const Writer::OnLoss& on_loss);

    void write(const JobSpec& job, Vertex origin, const report::Output& output);
    void say(const std::string& message);
    void print(const std::string& lines);

    void set_deadline(const OutputDeadline& deadline);
    void forget(JobId job);
    void when_flushed(Callback on_flushed);

private:
    struct PendingCredit {
        uint64_t due_at = 0; // once the writer has written so many bytes
        JobId job = 0;
        Vertex origin = 0;
        order::Credit credit;
        uint64_t smallest_grant = 0;
    };
    struct Sink {
        Sink(Console& console, EventLoop& loop, int fd, const char* name,
             const Writer::OnLoss& on_loss);

        LineLabeller labeller;
        std::deque<PendingCredit> pending_credits;
        Writer writer;
        Writer::Target& stream;
    };

    void settle(Sink& sink);
    void grant_credit(const PendingCredit& pending);

    const Stdio& stdio_;
    Tree& tree_;
    std::list<Sink> sinks_; // for stdout, then stderr; just one if they are the same file
    std::map<JobId, std::map<std::pair<Vertex, Channel>, uint64_t>> ungranted_;
    HelpMessages help_messages_;
    Callback on_flushed_;
};

} // namespace jobshell
