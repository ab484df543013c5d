#include "shell/root/console.hpp"

#include "shell/node/output_files.hpp"

#include <sys/stat.h>

#include <system_error>

namespace jobshell {
namespace {

bool streams_are_one_file() {
    struct stat out {};
    struct stat err {};
    return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
           out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}

} // namespace

Console::Sink::Sink(Console& console, EventLoop& loop, int fd, bool labels)
    : name(fd == STDOUT_FILENO ? "standard output" : "standard error"), labeller(labels),
      writer(loop, fd, [&console, this] { console.settle(*this); }) {}

Console::Console(EventLoop& loop, const Plan& plan, Tree& tree, OnLoss on_loss)
    : stdio_(plan.stdio), tree_(tree), on_loss_(std::move(on_loss)),
      smallest_repayment_(output_window(plan.hosts.size()) / 4),
      patience_timer_(loop, [this] { look_for_stuck_readers(); }) {
    sinks_.emplace_back(*this, loop, STDOUT_FILENO, plan.stdio.label);
    if (!streams_are_one_file())
        sinks_.emplace_back(*this, loop, STDERR_FILENO, plan.stdio.label);
}

void Console::start() {
    for (Sink& sink : sinks_)
        sink.writer.start();
}

void Console::write(Vertex origin, const report::Output& output) {
    const bool is_for_stdout = console_stream(stdio_, output.channel) == Channel::out;
    Sink& sink = is_for_stdout ? sinks_.front() : sinks_.back();
    const order::Credit credit{output.channel, output.bytes.size()};
    if (sink.given_up)
        return repay(origin, credit);
    const uint64_t end =
        sink.writer.queue([&](std::string& queue) { sink.labeller.append(output, queue); });
    sink.debts.push_back({end, origin, credit});
}

void Console::say(const std::string& message) {
    std::string lines;
    for (const std::string& line : split(message, '\n'))
        lines += "jobshell: " + line + "\n";
    Sink& sink = sinks_.back();
    sink.writer.queue([&](std::string& queue) { sink.labeller.append_own_lines(lines, queue); });
}

void Console::settle(Sink& sink) {
    if (sink.writer.error() != 0 && !sink.given_up)
        return give_up(sink, std::generic_category().message(sink.writer.error()));
    const uint64_t written = sink.given_up ? UINT64_MAX : sink.writer.written();
    for (; !sink.debts.empty() && sink.debts.front().due_at <= written; sink.debts.pop_front())
        repay(sink.debts.front().origin, sink.debts.front().credit);
    const auto is_flushed = [](const Sink& each) { return each.given_up || each.writer.is_idle(); };
    if (on_flushed_ && std::all_of(sinks_.begin(), sinks_.end(), is_flushed))
        std::exchange(on_flushed_, {})();
}

void Console::repay(Vertex origin, order::Credit credit) {
    uint64_t& bytes = repayable_[{origin, credit.channel}];
    bytes += credit.bytes;
    if (bytes >= smallest_repayment_)
        tree_.order(order::Credit{credit.channel, std::exchange(bytes, 0)}, origin);
}

void Console::give_up(Sink& sink, const std::string& why) {
    sink.given_up = true;
    on_loss_(std::string("cannot write to ") + sink.name + ": " + why);
    settle(sink);
}

void Console::limit_patience(Duration patience) {
    patience_ = patience;
    if (!patience_timer_.active())
        look_for_stuck_readers();
}

void Console::look_for_stuck_readers() {
    patience_timer_.start(patience_);
    for (Sink& sink : sinks_) {
        const uint64_t written = sink.writer.written();
        if (!sink.given_up && sink.stuck_at == written)
            give_up(sink, "its reader took nothing for " + duration_text(patience_));
        sink.stuck_at = sink.writer.is_idle() ? std::nullopt : std::optional(written);
    }
}

void Console::when_flushed(Callback on_flushed) {
    on_flushed_ = std::move(on_flushed);
    settle(sinks_.front());
}

} // namespace jobshell
