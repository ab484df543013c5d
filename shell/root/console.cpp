#include "shell/root/console.hpp"

#include "shell/node/output_files.hpp"

#include <sys/stat.h>

namespace jobshell {
namespace {

bool streams_are_one_file() {
    struct stat out {};
    struct stat err {};
    return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
           out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}

} // namespace

Console::Sink::Sink(Console& console, EventLoop& loop, int fd, const Writer::OnLoss& on_loss)
    : labeller(console.stdio_.label),
      writer(
          loop, [&console, this] { console.settle(*this); }, on_loss),
      stream(writer.add_stream(fd, fd == STDOUT_FILENO ? "standard output" : "standard error")) {}

Console::Console(EventLoop& loop, const JobPlan& plan, Tree& tree, const Writer::OnLoss& on_loss)
    : stdio_(plan.stdio), tree_(tree), smallest_repayment_(output_window(plan.hosts.size()) / 4) {
    sinks_.emplace_back(*this, loop, STDOUT_FILENO, on_loss);
    if (!streams_are_one_file())
        sinks_.emplace_back(*this, loop, STDERR_FILENO, on_loss);
}

void Console::start() {
    for (Sink& sink : sinks_)
        sink.writer.start();
}

void Console::write(Vertex origin, const report::Output& output) {
    const bool is_for_stdout = console_stream(stdio_, output.channel) == Channel::out;
    Sink& sink = is_for_stdout ? sinks_.front() : sinks_.back();
    const uint64_t end = sink.writer.queue(
        sink.stream, [&](std::string& queue) { sink.labeller.append(output, queue); });
    sink.debts.push_back({end, origin, {output.channel, output.bytes.size()}});
    if (sink.writer.backlog() == 0) // it has given up
        settle(sink);
}

void Console::say(const std::string& message) {
    std::string lines;
    for (const std::string& line : split(message, '\n'))
        lines += "jobshell: " + line + "\n";
    Sink& sink = sinks_.back();
    sink.writer.queue(sink.stream,
                      [&](std::string& queue) { sink.labeller.append_own_lines(lines, queue); });
}

void Console::settle(Sink& sink) {
    const uint64_t written = sink.writer.settled();
    for (; !sink.debts.empty() && sink.debts.front().due_at <= written; sink.debts.pop_front())
        repay(sink.debts.front().origin, sink.debts.front().credit);
    const auto is_flushed = [](const Sink& each) { return each.writer.backlog() == 0; };
    if (on_flushed_ && std::all_of(sinks_.begin(), sinks_.end(), is_flushed))
        std::exchange(on_flushed_, {})();
}

void Console::repay(Vertex origin, order::Credit credit) {
    uint64_t& bytes = repayable_[{origin, credit.channel}];
    bytes += credit.bytes;
    if (bytes >= smallest_repayment_)
        tree_.order(order::Credit{credit.channel, std::exchange(bytes, 0)}, origin);
}

void Console::limit_patience(Duration patience) {
    for (Sink& sink : sinks_)
        sink.writer.limit_patience(patience);
}

void Console::when_flushed(Callback on_flushed) {
    on_flushed_ = std::move(on_flushed);
    settle(sinks_.front());
}

} // namespace jobshell
