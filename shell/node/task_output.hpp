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

    TaskOutput(EventLoop& loop, const JobPlan& plan, OpenedOutput files, Send send);

    void set_deadline(const OutputDeadline& deadline) { file_writer_.set_deadline(deadline); }

    // Returns the end that the task writes to.
    Fd open_pipe(Rank rank, Channel channel);
    // Reads the rank's stdout from a terminal, or without -o pty just watches its stdin's modes. If
    // `is_users`, a prompt there shows at once.
    void read_terminal(Rank rank, Fd master, bool is_users);
    // Whether the user's terminal ends in an unfinished line.
    bool shows_prompt() const { return shows_prompt_; }
    void add_credit(const order::Credit& credit);

    // Forwards what a task has written so far, if there is room, so that it precedes reports about
    // the task.
    void drain(Rank rank);

    // Call this when no task runs. Children that still hold a pipe, such as a `tee`, get a moment
    // to finish. Then `end_writers` kills them, the rest of the pipes is forwarded, and `on_done`
    // is called.
    using EndWriters = std::function<void(Callback then)>;
    void finish(EndWriters end_writers, Callback on_done);

private:
    struct Source {
        Source(TaskOutput& owner, Rank writer, Channel stream, Fd read_end);

        Rank rank;
        Channel channel;
        bool goes_to_file;
        bool goes_to_root;
        bool is_users_terminal = false;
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

    Source& add_source(Rank rank, Channel channel, Fd read_end);
    Flow& tightest_flow(const Source& source);
    void resume(Flow& flow);
    void update_file_credit();
    Read read(Source& source);
    void take(Source& source, std::string_view bytes);
    void pass_on(Source& source, std::string_view end_of_line = {});
    void close(Source& source);
    void end_grace();
    void go_on_finishing();

    EventLoop& loop_;
    const Stdio& stdio_;
    Send send_;
    Writer file_writer_;
    OutputFiles files_;
    std::multimap<Rank, Source> sources_;
    size_t open_sources_ = 0;
    bool shows_prompt_ = false;
    std::array<Flow, 3> flows_; // one for each Channel, then one for all files

    EndWriters end_writers_;
    bool writers_are_ending_ = false;
    Callback on_done_;
    size_t read_in_grace_ = 0;
    Timer grace_;
    Timer finishing_;
};

} // namespace jobshell
