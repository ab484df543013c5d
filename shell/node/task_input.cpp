#include "shell/node/task_input.hpp"

#include "support/error.hpp"

#include <csignal>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/ttydefaults.h>

namespace jobshell {
namespace {

// With --stdin all, how far a rank may lag before it holds back the others.
constexpr size_t most_lag = 8 << 20;

} // namespace

TaskInput::Reader::Reader(TaskInput& owner, Rank rank, Pipe ends)
    : pipe(std::move(ends)), writable(owner.loop_, pipe.write_end.get(), Watch::For::writing,
                                      [&owner, rank] {
                                          owner.write(rank);
                                          owner.settle();
                                      }),
      retry(owner.loop_, [this] { writable.start(); }) {
    make_non_blocking(pipe.write_end.get());
}

TaskInput::TaskInput(EventLoop& loop, const JobPlan& plan, const std::vector<Rank>& ranks,
                     Fd callers_stdin, std::function<void(report::InputTaken)> acknowledge)
    : loop_(loop), acknowledge_(std::move(acknowledge)), reading_ranks_(plan.stdio.stdin_ranks),
      callers_stdin_(std::move(callers_stdin)),
      most_backlog_(reading_ranks_.size() > 1 ? most_lag : 0) {
    for (const Rank rank : ranks)
        if (reading_ranks_.contains(rank) && !callers_stdin_)
            readers_.try_emplace(rank, *this, rank, make_pipe());
}

void TaskInput::use_terminal(Rank rank, Fd terminal, Fd master) {
    readers_.erase(rank);
    Fd copy = duplicate(terminal.get());
    readers_.try_emplace(rank, *this, rank, Pipe{std::move(terminal), std::move(master)})
        .first->second.terminal = std::move(copy);
}

Fd TaskInput::open(Rank rank) {
    if (callers_stdin_ && reading_ranks_.contains(rank))
        return std::move(callers_stdin_);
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
    if (input.is_ctrl_c) {
        for (const auto& [rank, reader] : readers_)
            ioctl(reader.pipe.write_end.get(), TIOCSIG, SIGINT);
        return;
    }
    backlog_ += input.bytes;
    at_end_ = input.bytes.empty();
    owes_acknowledgement_ = !at_end_;
    for (auto next = readers_.begin(); next != readers_.end();)
        write((next++)->first);
    settle();
}

// A terminal in non-canonical mode takes Ctrl-D as the end of input only if no other input is
// queued.
std::string_view TaskInput::part_for_terminal(Reader& reader, std::string_view rest) {
    const size_t end_of_file = rest.find(CEOF);
    pollfd unread{reader.terminal.get(), POLLIN, 0};
    if ((end_of_file == 0 || reader.holds_end_of_file) && poll(&unread, 1, 0) > 0)
        return {};
    reader.holds_end_of_file = end_of_file == 0;
    return rest.substr(0, std::max<size_t>(end_of_file, 1));
}

void TaskInput::write(Rank rank) {
    Reader& reader = readers_.at(rank);
    const auto rest = std::string_view(backlog_).substr(reader.position - backlog_start_);
    const std::string_view part = reader.terminal ? part_for_terminal(reader, rest) : rest;
    if (part.empty() && !rest.empty()) {
        reader.writable.stop();
        return reader.retry.start(Duration(20));
    }
    const ssize_t count = ::write(reader.pipe.write_end.get(), part.data(), part.size());
    const bool has_gone = count < 0 && errno != EAGAIN;
    reader.position += std::max<ssize_t>(count, 0);
    if (!has_gone && count < std::ssize(rest))
        return reader.writable.start();
    reader.writable.stop();
    if (has_gone || at_end_)
        reader.pipe.write_end.close();
    if (has_gone || (at_end_ && !reader.pipe.read_end)) // keep a reader whose task has yet to start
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
