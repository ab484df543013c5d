#include "shell/root/input_relay.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

namespace jobshell {
namespace {

constexpr Duration foreground_check_period{200};

bool can_be_polled(int fd) {
    struct stat file {};
    return isatty(fd) != 0 ||
           (fstat(fd, &file) == 0 && (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode)));
}

} // namespace

InputRelay::InputRelay(EventLoop& loop, const JobPlan& plan, const TreeShape& shape, Tree& tree)
    : tree_(tree), next_look_(loop, [this] { readable_ ? readable_->start() : relay_block(); }) {
    for (const Rank rank : plan.stdio.stdin_ranks.list())
        readers_.insert(shape.vertex_of(plan.layout.node_of(rank)));
    if (tcgetpgrp(STDIN_FILENO) >= 0)
        terminal_ = Fd(open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (can_be_polled(STDIN_FILENO))
        readable_.emplace(loop, terminal_ ? terminal_.get() : STDIN_FILENO, Watch::For::reading,
                          [this] { relay_block(); });
    await_input();
}

void InputRelay::taken(Vertex origin, report::InputTaken taken) {
    if (!taken.wants_more)
        readers_.erase(origin);
    awaited_.erase(origin);
    await_input();
}

void InputRelay::await_input() {
    if (awaited_.empty() && !readers_.empty())
        next_look_.start({});
}

void InputRelay::relay_block() {
    if (readable_)
        readable_->stop();
    if (terminal_ && tcgetpgrp(terminal_.get()) > 0 && tcgetpgrp(terminal_.get()) != getpgrp())
        return next_look_.start(foreground_check_period); // what is typed is not for us

    std::array<char, 65536> block;
    const ssize_t count =
        read(terminal_ ? terminal_.get() : STDIN_FILENO, block.data(), block.size());
    if (count < 0 && errno == EAGAIN)
        return await_input();
    const Order input =
        order::Input{{block.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))}};
    awaited_ = readers_;
    for (const Vertex reader : readers_)
        tree_.order(input, reader);
}

} // namespace jobshell
