#pragma once

#include "shell/node/output_files.hpp"
#include "support/event_loop.hpp"

#include <array>

namespace jobshell {

// Reads the tasks' stdout and stderr, and passes them on in whole lines. It reads only as much as
// the root, or the writer of the files, has room for, so a slow reader holds the tasks back and no
// shell grows.
class TaskOutput {
public:
    using Send = std::function<void(Report)>;

    TaskOutput(EventLoop& loop, const JobPlan& plan, const std::vector<Rank>& ranks, Send send);

    // Makes a thread if there are files, so call it after the last fork.
    void start() { file_writer_.start(); }
    void limit_patience(Duration patience) { file_writer_.limit_patience(patience); }

    // Returns the end that the task writes to.
    Fd open(Rank rank, Channel channel);
    void add_credit(const order::Credit& credit);

    // Passes on what a task has written so far, if there is room, ahead of news about the task.
    void drain(Rank rank);

    // For when no task runs. Children that still hold a pipe get a moment to finish, as a `tee`
    // must. Then it calls `end_writers`, passes on what is left in the pipes, and calls `on_done`.
    void finish(Callback end_writers, Callback on_done);

private:
    struct Source {
        Source(TaskOutput& owner, Rank writer, Channel stream, Fd read_end);

        Rank rank;
        Channel channel;
        bool goes_to_file;
        Fd pipe;
        std::string unfinished_line;
        Watch readable;
        Timer line_overdue;
    };
    struct Flow {
        int64_t credit = 0;
        std::vector<Source*> starved;
    };
    enum class Read : uint8_t { some, nothing, starved };

    Flow& flow_of(const Source& source);
    void resume(Flow& flow);
    void update_file_credit();
    Read read(Source& source);
    void take(Source& source, std::string_view bytes);
    void pass_on(Source& source, std::string_view end_of_line = {});
    void close(Source& source);
    void end_grace();
    void go_on_finishing();

    EventLoop& loop_;
    Send send_;
    Writer file_writer_;
    OutputFiles files_;
    std::map<std::pair<Rank, Channel>, Source> sources_;
    size_t open_sources_ = 0;
    std::array<Flow, 3> flows_; // by Channel, then that of all files

    Callback end_writers_;
    Callback on_done_;
    size_t read_in_grace_ = 0;
    Timer grace_;
    Timer finishing_;
};

} // namespace jobshell
