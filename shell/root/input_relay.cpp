#include "shell/root/input_relay.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <termios.h>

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

InputReader::InputReader(EventLoop& loop, int fd, std::function<void(std::string_view)> on_block)
    : fd_(fd), on_block_(std::move(on_block)),
      next_look_(loop, [this] { readable_ ? readable_->start() : read_block(); }) {
    if (tcgetpgrp(fd) >= 0)
        terminal_ = Fd(open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (terminal_)
        fd_ = terminal_.get();
    if (can_be_polled(fd_))
        readable_.emplace(loop, fd_, Watch::For::reading, [this] { read_block(); });
}

void InputReader::read_block() {
    if (readable_)
        readable_->stop();
    if (terminal_ && tcgetpgrp(fd_) > 0 && tcgetpgrp(fd_) != getpgrp())
        return next_look_.start(foreground_check_period); // what is typed is not for us

    std::array<char, 65536> block;
    const ssize_t count = read(fd_, block.data(), block.size());
    if (count < 0 && errno == EAGAIN)
        return read_next();
    on_block_({block.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))});
}

InputRelay::InputRelay(EventLoop& loop, const JobSpec& job, Tree& tree, int fd)
    : job_(job), tree_(tree), reader_(loop, fd, std::bind_front(&InputRelay::relay, this)) {
    for (const Rank rank : job.plan.stdio.stdin_ranks.list())
        readers_.insert(job.vertices[job.plan.layout.node_of(rank)]);
    reader_.read_next();
}

void InputRelay::taken(Vertex origin, report::InputTaken taken) {
    if (!taken.wants_more)
        readers_.erase(origin);
    if (awaited_.erase(origin) > 0 && awaited_.empty() && !readers_.empty())
        reader_.read_next();
}

void InputRelay::type(char key) {
    tree_.order(job_.id, order::Input{{key}}, VertexSet({readers_.begin(), readers_.end()}));
}

void InputRelay::relay(std::string_view bytes) {
    awaited_ = readers_;
    if (bytes.empty() && job_.terminal && reader_.is_terminal())
        return type(CEOF);
    tree_.order(job_.id, order::Input{std::string(bytes)},
                VertexSet({readers_.begin(), readers_.end()}));
}

} // namespace jobshell
