#include "shell/root/console.hpp"

#include "shell/node/output_files.hpp"

#include <sys/stat.h>

namespace jobshell {
namespace {

bool are_one_file(int out_fd, int err_fd) {
    struct stat out {};
    struct stat err {};
    return fstat(out_fd, &out) == 0 && fstat(err_fd, &err) == 0 && out.st_dev == err.st_dev &&
           out.st_ino == err.st_ino;
}

} // namespace

Console::Sink::Sink(Console& console, EventLoop& loop, int fd, const char* name,
                    const Writer::OnLoss& on_loss)
    : labeller(console.stdio_), writer(
                                    loop, [&console, this] { console.settle(*this); }, on_loss),
      stream(writer.add_stream(fd, name)) {}

Console::Console(EventLoop& loop, const Stdio& stdio, Tree& tree, int out, int err,
                 const Writer::OnLoss& on_loss)
    : stdio_(stdio), tree_(tree) {
    sinks_.emplace_back(*this, loop, out, "standard output", on_loss);
    if (!are_one_file(out, err))
        sinks_.emplace_back(*this, loop, err, "standard error", on_loss);
}

void Console::write(const JobSpec& job, Vertex origin, const report::Output& output) {
    const Channel stream = console_stream(stdio_, output.channel).value_or(output.channel);
    Sink& sink = stream == Channel::out ? sinks_.front() : sinks_.back();
    const std::string label =
        stdio_.label ? label_of(job, job.plan.facts_of(output.rank), output.channel) : "";
    const uint64_t end = sink.writer.queue(sink.stream, [&](std::string& queue) {
        sink.labeller.append(job.id, output, label, queue);
    });
    repayable_[job.id];
    sink.debts.push_back({end,
                          job.id,
                          origin,
                          {output.channel, output.bytes.size()},
                          static_cast<uint64_t>(output_window(job.plan.hosts.size())) / 4});
    if (sink.writer.backlog() == 0) // it has given up
        settle(sink);
}

void Console::say(const std::string& message) {
    std::string lines;
    for (const std::string& line : split(message, '\n'))
        lines += "jobshell: " + line + "\n";
    print(lines);
}

void Console::print(const std::string& own_lines) {
    Sink& sink = sinks_.back();
    sink.writer.queue(
        sink.stream, [&](std::string& queue) { sink.labeller.append_own_lines(own_lines, queue); });
}

void Console::settle(Sink& sink) {
    const uint64_t written = sink.writer.settled();
    for (; !sink.debts.empty() && sink.debts.front().due_at <= written; sink.debts.pop_front())
        repay(sink.debts.front());
    const auto is_flushed = [](const Sink& each) { return each.writer.backlog() == 0; };
    if (on_flushed_ && std::all_of(sinks_.begin(), sinks_.end(), is_flushed))
        std::exchange(on_flushed_, {})();
}

void Console::repay(const Debt& debt) {
    const auto job = repayable_.find(debt.job);
    if (job == repayable_.end())
        return;
    uint64_t& bytes = job->second[{debt.origin, debt.credit.channel}];
    bytes += debt.credit.bytes;
    if (bytes >= debt.smallest_repayment)
        tree_.order(debt.job, order::Credit{debt.credit.channel, std::exchange(bytes, 0)},
                    VertexSet::range(debt.origin, 1));
}

void Console::forget(JobId job) {
    repayable_.erase(job);
}

void Console::set_deadline(const OutputDeadline& deadline) {
    for (Sink& sink : sinks_)
        sink.writer.set_deadline(deadline);
}

void Console::when_flushed(Callback on_flushed) {
    on_flushed_ = std::move(on_flushed);
    settle(sinks_.front());
}

} // namespace jobshell
