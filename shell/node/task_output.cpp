#include "shell/node/task_output.hpp"

#include "shell/node/terminal.hpp"

#include <poll.h>

#include <algorithm>

namespace jobshell {
namespace {

using namespace std::chrono_literals;

constexpr size_t block_size = 65536;
constexpr size_t longest_whole_line = 2 * block_size;
constexpr Duration unfinished_line_shows_after = 500ms;
// A line that stdio cut at a full buffer is not a prompt. Its rest comes with the next buffer.
constexpr size_t stdio_buffer_size = 4096;
constexpr Duration prompt_shows_after = 20ms;
constexpr Duration grace_period = 250ms;
constexpr size_t most_read_in_grace = 1 << 20; // more than a filter can hold back

constexpr int64_t file_window = 1 << 20;

bool is_empty(const Fd& pipe) {
    pollfd readable{pipe.get(), POLLIN,
                    0}; // unlike FIONREAD, it sees what a terminal has yet to queue
    return poll(&readable, 1, 0) <= 0 || (readable.revents & POLLIN) == 0;
}

} // namespace

TaskOutput::Source::Source(TaskOutput& owner, Rank writer, Channel stream, Fd read_end)
    : rank(writer), channel(stream), goes_to_file(owner.files_.takes(rank, channel)),
      goes_to_root(!goes_to_file || owner.stdio_.files_also_print), pipe(std::move(read_end)),
      readable(owner.loop_, pipe.get(), Watch::For::reading, [&] { owner.read(*this); }),
      line_overdue(owner.loop_, [&] {
          if (is_empty(pipe) && readable.active())
              owner.pass_on(*this);
          else // more is waiting to be read: the shell is late, not the task
              line_overdue.start(unfinished_line_shows_after);
      }) {
    make_non_blocking(pipe.get());
    readable.start();
}

TaskOutput::TaskOutput(EventLoop& loop, const JobPlan& plan, OpenedOutput files, Send send)
    : loop_(loop), stdio_(plan.stdio), send_(std::move(send)),
      file_writer_(
          loop,
          [this] {
              update_file_credit();
              resume(flows_.back());
          },
          [this](const std::string& what) { send_(report::OutputLost{what}); }),
      files_(plan.stdio, std::move(files), file_writer_), grace_(loop, [this] { end_grace(); }),
      finishing_(loop, [this] { go_on_finishing(); }) {
    for (Flow& flow : flows_)
        flow.credit = output_window(plan.hosts.size());
    update_file_credit();
}

TaskOutput::Flow& TaskOutput::tightest_flow(const Source& source) {
    Flow& to_root = flows_.at(static_cast<size_t>(source.channel));
    Flow& to_files = flows_.back();
    if (source.goes_to_file && source.goes_to_root)
        return to_files.credit < to_root.credit ? to_files : to_root;
    return source.goes_to_file ? to_files : to_root;
}

void TaskOutput::update_file_credit() {
    flows_.back().credit = file_window - static_cast<int64_t>(file_writer_.backlog());
}

TaskOutput::Source& TaskOutput::add_source(Rank rank, Channel channel, Fd read_end) {
    Source& source = sources_
                         .emplace(std::piecewise_construct, std::tuple(rank),
                                  std::forward_as_tuple(*this, rank, channel, std::move(read_end)))
                         ->second;
    ++open_sources_;
    return source;
}

Fd TaskOutput::open_pipe(Rank rank, Channel channel) {
    Pipe pipe = make_pipe();
    add_source(rank, channel, std::move(pipe.read_end));
    return std::move(pipe.write_end);
}

void TaskOutput::read_terminal(Rank rank, Fd master, bool is_users) {
    add_source(rank, Channel::out, std::move(master)).is_users_terminal = is_users;
}

void TaskOutput::add_credit(const order::Credit& credit) {
    Flow& flow = flows_.at(static_cast<size_t>(credit.channel));
    flow.credit += static_cast<int64_t>(credit.bytes);
    resume(flow);
}

void TaskOutput::resume(Flow& flow) {
    for (Source* source : std::exchange(flow.starved, {}))
        if (source->pipe)
            source->readable.start();
    if (on_done_)
        finishing_.start({});
}

TaskOutput::Read TaskOutput::read(Source& source) {
    if (!source.pipe)
        return Read::nothing;
    Flow& flow = tightest_flow(source);
    if (flow.credit <= 0) {
        if (source.readable.active())
            flow.starved.push_back(&source);
        source.readable.stop();
        return Read::starved;
    }
    std::array<char, block_size> block;
    // A terminal's read has a header byte.
    const size_t room = std::clamp<size_t>(flow.credit, 2, block_size);
    const ssize_t count = ::read(source.pipe.get(), block.data(), room);
    if (count == 0 || (count < 0 && errno == EIO)) // a terminal signals its end by EIO
        close(source);
    if (count <= 0)
        return Read::nothing;
    read_in_grace_ += count;
    const size_t header = source.is_users_terminal ? 1 : 0;
    if (source.is_users_terminal && block[0] != 0)
        send_(read_modes(source.pipe));
    else
        take(source, {block.data() + header, count - header});
    return Read::some;
}

void TaskOutput::take(Source& source, std::string_view bytes) {
    const size_t whole = bytes.rfind('\n') + 1;
    if (whole > 0)
        pass_on(source, bytes.substr(0, whole));
    source.unfinished_line += bytes.substr(whole);
    if (source.is_users_terminal && stdio_.pty) {
        shows_prompt_ = !source.unfinished_line.empty();
        if (is_taken_over(source.pipe))
            send_(report::Interactive{});
    }
    if (source.unfinished_line.size() > longest_whole_line)
        pass_on(source);
    else if (source.is_users_terminal && shows_prompt_)
        source.line_overdue.start(prompt_shows_after);
    else if (bytes.size() % stdio_buffer_size == 0 &&
             source.unfinished_line.size() < block_size / 2)
        source.line_overdue.stop();
    else if (!source.unfinished_line.empty() && !source.line_overdue.active())
        source.line_overdue.start(unfinished_line_shows_after);
}

void TaskOutput::pass_on(Source& source, std::string_view end_of_line) {
    source.line_overdue.stop();
    report::Output output{source.rank, source.channel, std::exchange(source.unfinished_line, {})};
    output.bytes += end_of_line;
    if (output.bytes.empty())
        return;
    if (source.goes_to_file) {
        files_.write(output);
        update_file_credit();
    }
    if (!source.goes_to_root)
        return;
    flows_.at(static_cast<size_t>(source.channel)).credit -=
        static_cast<int64_t>(output.bytes.size());
    send_(std::move(output));
}

void TaskOutput::close(Source& source) {
    source.readable.stop();
    source.pipe.close();
    if (--open_sources_ == 0 && on_done_)
        finishing_.start({});
    pass_on(source);
}

void TaskOutput::drain(Rank rank) {
    // Enough to empty a terminal, but bounded if a child keeps writing.
    constexpr int most_reads = 20;
    for (auto [entry, end] = sources_.equal_range(rank); entry != end; ++entry) {
        Source& source = entry->second;
        for (int reads = 0; reads < most_reads && read(source) == Read::some;)
            ++reads;
        if (source.pipe && is_empty(source.pipe))
            pass_on(source);
    }
}

void TaskOutput::finish(EndWriters end_writers, Callback on_done) {
    end_writers_ = std::move(end_writers);
    on_done_ = std::move(on_done);
    read_in_grace_ = 0;
    grace_.start(grace_period);
    finishing_.start({});
}

void TaskOutput::end_grace() {
    const bool held_back =
        std::ranges::any_of(flows_, [](const Flow& flow) { return !flow.starved.empty(); });
    if (held_back && read_in_grace_ < most_read_in_grace)
        grace_.start(grace_period);
    else
        finishing_.start({});
}

void TaskOutput::go_on_finishing() {
    if (!on_done_ || writers_are_ending_ || (open_sources_ > 0 && end_writers_ && grace_.active()))
        return;
    grace_.stop();
    if (end_writers_) {
        writers_are_ending_ = true;
        return std::exchange(end_writers_, {})([this] {
            writers_are_ending_ = false;
            go_on_finishing();
        });
    }
    for (auto& [key, source] : sources_) {
        // A writer that could not be killed would keep its pipe open for ever.
        const Read result = source.pipe && !is_empty(source.pipe) ? read(source) : Read::nothing;
        if (result == Read::some)
            finishing_.start({});
        if (result != Read::nothing)
            return;
        if (source.pipe)
            close(source);
    }
    if (file_writer_.backlog() == 0)
        std::exchange(on_done_, {})();
}

} // namespace jobshell
