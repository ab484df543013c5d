#include "shell/root/console.hpp"

#include "shell/node/output_files.hpp"

namespace jobshell {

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
        if (!stdio_.merges_help || output.channel != Channel::err)
            sink.labeller.append(job.id, output, label, queue);
        else if (auto kept = help_messages_.without_repeats(output.bytes); !kept.empty())
            sink.labeller.append(job.id, {output.rank, output.channel, kept}, label, queue);
    });
    ungranted_[job.id];
    sink.pending_credits.push_back(
        {end,
         job.id,
         origin,
         {output.channel, output.bytes.size()},
         static_cast<uint64_t>(output_window(job.plan.hosts.size())) / 4});
    if (sink.writer.backlog() == 0) // the writer has given up
        settle(sink);
}

void Console::say(const std::string& message) {
    print(own_lines(message));
}

void Console::print(const std::string& lines) {
    Sink& sink = sinks_.back();
    sink.writer.queue(sink.stream,
                      [&](std::string& queue) { sink.labeller.append_own_lines(lines, queue); });
}

void Console::settle(Sink& sink) {
    const uint64_t written = sink.writer.settled();
    for (; !sink.pending_credits.empty() && sink.pending_credits.front().due_at <= written;
         sink.pending_credits.pop_front())
        grant_credit(sink.pending_credits.front());
    const auto is_flushed = [](const Sink& each) { return each.writer.backlog() == 0; };
    if (on_flushed_ && std::all_of(sinks_.begin(), sinks_.end(), is_flushed))
        std::exchange(on_flushed_, {})();
}

void Console::grant_credit(const PendingCredit& pending) {
    const auto job = ungranted_.find(pending.job);
    if (job == ungranted_.end())
        return;
    uint64_t& bytes = job->second[{pending.origin, pending.credit.channel}];
    bytes += pending.credit.bytes;
    if (bytes >= pending.smallest_grant)
        tree_.order(pending.job, order::Credit{pending.credit.channel, std::exchange(bytes, 0)},
                    VertexSet::range(pending.origin, 1));
}

void Console::forget(JobId job) {
    ungranted_.erase(job);
}

void Console::set_deadline(const OutputDeadline& deadline) {
    for (Sink& sink : sinks_)
        sink.writer.set_deadline(deadline);
}

void Console::when_flushed(Callback on_flushed) {
    for (const std::string& line : help_messages_.take_counts())
        say(line);
    on_flushed_ = std::move(on_flushed);
    settle(sinks_.front());
}

} // namespace jobshell
