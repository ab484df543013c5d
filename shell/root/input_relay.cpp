#include "shell/root/input_relay.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <termios.h>

#include <array>
#include <sys/socket.h>

namespace jobshell {
namespace {

constexpr Duration foreground_check_period{200};
constexpr size_t block_size = 65536;

bool can_be_polled(int fd) {
    struct stat file {};
    return isatty(fd) != 0 ||
           (fstat(fd, &file) == 0 && (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode)));
}

// Others may read the same pipe or socket, so what was there at the poll may be gone. The caller's
// descriptor must stay blocking.
ssize_t read_without_waiting(int fd, std::span<char> block) {
    if (isatty(fd) != 0)
        return read(fd, block.data(), block.size());
    const ssize_t count = recv(fd, block.data(), block.size(), MSG_DONTWAIT);
    if (count >= 0 || errno != ENOTSOCK)
        return count;
    Pipe through = make_pipe();
    const ssize_t moved =
        splice(fd, nullptr, through.write_end.get(), nullptr, block.size(), SPLICE_F_NONBLOCK);
    return moved > 0 ? read(through.read_end.get(), block.data(), block.size()) : moved;
}

} // namespace

InputReader::InputReader(EventLoop& loop, int fd, std::function<void(std::string_view)> on_block)
    : fd_(fd), on_block_(std::move(on_block)),
      next_look_(loop, [this] { readable_ ? readable_->start() : read_block_of_file(); }),
      next_mode_change_(loop, [this] { apply_modes(); }) {
    if (tcgetpgrp(fd) >= 0)
        terminal_ = Fd(open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (terminal_)
        fd_ = terminal_.get();
    if (can_be_polled(fd_))
        readable_.emplace(loop, fd_, Watch::For::reading, [this] { read_block(); });
    else
        file_reader_.emplace(loop);
}

InputReader::~InputReader() {
    lend_terminal(true);
    if (file_reader_)
        file_reader_->abandon();
}

void InputReader::set_modes(const TerminalModes& modes) {
    if (std::exchange(modes_, modes) != modes)
        apply_modes();
}

void InputReader::lend_terminal(bool is_lent) {
    is_lent_ = is_lent;
    apply_modes();
}

void InputReader::apply_modes() {
    const bool are_usual = is_lent_ || modes_ == TerminalModes();
    if (!terminal_ || (are_usual && !users_modes_))
        return;
    if (tcgetpgrp(fd_) != getpgrp())
        return next_mode_change_.start(foreground_check_period);
    if (are_usual) {
        tcsetattr(fd_, TCSANOW, &*users_modes_);
        return users_modes_.reset();
    }
    if (!users_modes_)
        tcgetattr(fd_, &users_modes_.emplace());
    termios changed = *users_modes_;
    changed.c_lflag &= ~((modes_.echoes ? 0 : ECHO | ECHONL) | (modes_.sends_signals ? 0 : ISIG) |
                         (modes_.edits_lines ? 0 : ICANON));
    changed.c_iflag &= ~(modes_.maps_return ? 0 : ICRNL);
    changed.c_cc[VMIN] = 1;
    changed.c_cc[VTIME] = 0;
    tcsetattr(fd_, TCSANOW, &changed);
}

void InputReader::read_block_of_file() {
    file_reader_->run([this, file = std::make_shared<Fd>(duplicate(fd_))]() -> Callback {
        std::string block(block_size, '\0');
        const ssize_t count = read(file->get(), block.data(), block.size());
        if (count < 0 && errno != EBADF) // nohup leaves a stdin that cannot be read at all
            throw system_error("cannot read standard input");
        block.resize(std::max<ssize_t>(count, 0));
        return [this, bytes = std::move(block)] { on_block_(bytes); };
    });
}

void InputReader::read_block() {
    readable_->stop();
    if (terminal_ && tcgetpgrp(fd_) > 0 && tcgetpgrp(fd_) != getpgrp())
        // We are in the background, so the input is not ours.
        return next_look_.start(foreground_check_period);

    std::array<char, block_size> block;
    const ssize_t count = read_without_waiting(fd_, block);
    if (count < 0 && errno == EAGAIN)
        return read_next();
    if (count < 0 && errno != EBADF && errno != EIO) // a terminal that has hung up gives EIO
        throw system_error("cannot read standard input");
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

void InputRelay::send(const order::Input& input) {
    tree_.order(job_.id, input, VertexSet({readers_.begin(), readers_.end()}));
}

void InputRelay::relay(std::string_view bytes) {
    awaited_ = readers_;
    const bool is_ctrl_d = bytes.empty() && job_.terminal && reader_.is_terminal();
    send({is_ctrl_d ? std::string{CEOF} : std::string(bytes)});
}

} // namespace jobshell
