#include "shell/node/task_output.hpp"

#include <sys/ioctl.h>

#include <algorithm>

namespace jobshell {
namespace {

using namespace std::chrono_literals;

constexpr size_t block_size = 65536;
constexpr size_t longest_whole_line = 2 * block_size;
constexpr Duration unfinished_line_shows_after = 500ms;
// A line that stdio cut when its buffer was full is no prompt, and its rest comes with the next
// one.
constexpr size_t stdio_buffer_size = 4096;
constexpr Duration grace_period = 250ms;
constexpr size_t most_read_in_grace = 1 << 20; // more than a filter can hold back

constexpr int64_t file_window = 1 << 20;

bool is_empty(const Fd& pipe) {
    int unread = 0;
    return ioctl(pipe.get(), FIONREAD, &unread) != 0 || unread == 0;
}

} // namespace

TaskOutput::Source::Source(TaskOutput& owner, Rank writer, Channel stream, Fd read_end)
    : rank(writer), channel(stream), goes_to_file(owner.files_.takes(rank, channel)),
      pipe(std::move(read_end)),
      readable(owner.loop_, pipe.get(), Watch::For::reading, [&] { owner.read(*this); }),
      line_overdue(owner.loop_, [&] {
          if (is_empty(pipe) && readable.active())
              owner.pass_on(*this);
          else // the shell is late, not the task
              line_overdue.start(unfinished_line_shows_after);
      }) {
    make_non_blocking(pipe.get());
    readable.start();
}

TaskOutput::TaskOutput(EventLoop& loop, const JobPlan& plan, const std::vector<Rank>& ranks,
                       Send send)
    : loop_(loop), send_(std::move(send)),
      file_writer_(
          loop,
          [this] {
              update_file_credit();
              resume(flows_.back());
          },
          [this](const std::string& what) { send_(report::OutputLost{what}); }),
      files_(plan, ranks, file_writer_), grace_(loop, [this] { end_grace(); }),
      finishing_(loop, [this] { go_on_finishing(); }) {
    for (Flow& flow : flows_)
        flow.credit = output_window(plan.hosts.size());
    update_file_credit();
}

TaskOutput::Flow& TaskOutput::flow_of(const Source& source) {
    return source.goes_to_file ? flows_.back() : flows_.at(static_cast<size_t>(source.channel));
}

void TaskOutput::update_file_credit() {
    flows_.back().credit = file_window - static_cast<int64_t>(file_writer_.backlog());
}

Fd TaskOutput::open(Rank rank, Channel channel) {
    Pipe pipe = make_pipe();
    sources_.try_emplace({rank, channel}, *this, rank, channel, std::move(pipe.read_end));
    ++open_sources_;
    return std::move(pipe.write_end);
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
    Flow& flow = flow_of(source);
    if (flow.credit <= 0) {
        if (source.readable.active())
            flow.starved.push_back(&source);
        source.readable.stop();
        return Read::starved;
    }
    std::array<char, block_size> block;
    const size_t room = std::min<size_t>(flow.credit, block_size);
    const ssize_t count = ::read(source.pipe.get(), block.data(), room);
    if (count == 0)
        close(source);
    if (count <= 0)
        return Read::nothing;
    read_in_grace_ += count;
    take(source, {block.data(), static_cast<size_t>(count)});
    return Read::some;
}

void TaskOutput::take(Source& source, std::string_view bytes) {
    const size_t whole = bytes.rfind('\n') + 1;
    if (whole > 0)
        pass_on(source, bytes.substr(0, whole));
    source.unfinished_line += bytes.substr(whole);
    if (source.unfinished_line.size() > longest_whole_line)
        pass_on(source);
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
        return update_file_credit();
    }
    flow_of(source).credit -= static_cast<int64_t>(output.bytes.size());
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
    constexpr int most_reads = 4; // empties a pipe, but does not follow a child that writes on
    for (const Channel channel : {Channel::out, Channel::err}) {
        Source& source = sources_.at({rank, channel});
        for (int reads = 0; reads < most_reads && read(source) == Read::some;)
            ++reads;
        if (source.pipe && is_empty(source.pipe))
            pass_on(source);
    }
}

void TaskOutput::finish(Callback end_writers, Callback on_done) {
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
    if (!on_done_ || (open_sources_ > 0 && end_writers_ && grace_.active()))
        return;
    grace_.stop();
    if (end_writers_)
        std::exchange(end_writers_, {})();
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
