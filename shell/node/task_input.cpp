#include "shell/node/task_input.hpp"

#include "support/error.hpp"

#include <fcntl.h>

namespace jobshell {
namespace {

// With --stdin all, how far a rank may lag before it holds back the others.
constexpr size_t most_lag = 8 << 20;

} // namespace

// Tasks are not in the foreground process group, so they cannot read its terminal.
bool hands_over_stdin(const JobPlan& plan, std::optional<NodeId> root_node) {
    const RankSet& readers = plan.stdio.stdin_ranks;
    return readers.size() == 1 && plan.layout.node_of(readers.ranges()[0].first) == root_node &&
           tcgetpgrp(STDIN_FILENO) < 0;
}

TaskInput::Reader::Reader(TaskInput& owner, Rank rank, Pipe ends)
    : pipe(std::move(ends)),
      writable(owner.loop_, pipe.write_end.get(), Watch::For::writing, [&owner, rank] {
          owner.write(rank);
          owner.settle();
      }) {
    make_non_blocking(pipe.write_end.get());
}

TaskInput::TaskInput(EventLoop& loop, const JobPlan& plan, const std::vector<Rank>& ranks,
                     bool on_root, std::function<void(report::InputTaken)> acknowledge)
    : loop_(loop), acknowledge_(std::move(acknowledge)),
      most_backlog_(plan.stdio.stdin_ranks.size() > 1 ? most_lag : 0) {
    for (const Rank rank : ranks) {
        if (!plan.stdio.stdin_ranks.contains(rank))
            continue;
        if (on_root && hands_over_stdin(plan, plan.layout.node_of(rank)))
            direct_reader_ = rank;
        else
            readers_.try_emplace(rank, *this, rank, make_pipe());
    }
}

Fd TaskInput::open(Rank rank) {
    if (rank == direct_reader_)
        return Fd(checked(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "cannot pass on stdin"));
    const auto reader = readers_.find(rank);
    if (reader == readers_.end())
        return Fd(checked(::open("/dev/null", O_RDONLY | O_CLOEXEC), "cannot open /dev/null"));
    return std::move(reader->second.pipe.read_end);
}

void TaskInput::close(Rank rank) {
    if (readers_.erase(rank) > 0)
        settle();
}

void TaskInput::feed(const order::Input& input) {
    backlog_ += input.bytes;
    at_end_ = input.bytes.empty();
    owes_acknowledgement_ = !at_end_;
    for (auto next = readers_.begin(); next != readers_.end();)
        write((next++)->first);
    settle();
}

void TaskInput::write(Rank rank) {
    Reader& reader = readers_.at(rank);
    const auto rest = std::string_view(backlog_).substr(reader.position - backlog_start_);
    const ssize_t count = ::write(reader.pipe.write_end.get(), rest.data(), rest.size());
    const bool has_gone = count < 0 && errno != EAGAIN;
    reader.position += std::max<ssize_t>(count, 0);
    if (!has_gone && count < std::ssize(rest))
        return reader.writable.start();
    reader.writable.stop();
    if (has_gone || at_end_)
        reader.pipe.write_end.close();
    if (has_gone || (at_end_ && !reader.pipe.read_end)) // else its task has yet to start
        readers_.erase(rank);
}

void TaskInput::settle() {
    const size_t end = backlog_start_ + backlog_.size();
    size_t slowest = end;
    for (const auto& [rank, reader] : readers_)
        slowest = std::min(slowest, reader.position);
    if (slowest - backlog_start_ >= backlog_.size() / 2) {
        backlog_.erase(0, slowest - backlog_start_);
        backlog_start_ = slowest;
    }
    if (end - slowest <= most_backlog_ && std::exchange(owes_acknowledgement_, false))
        acknowledge_({!readers_.empty()});
}

} // namespace jobshell
