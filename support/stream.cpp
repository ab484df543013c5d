#include "support/stream.hpp"

#include "support/error.hpp"

#include <sys/socket.h>

#include <array>
#include <climits>

namespace jobshell {
namespace {

constexpr size_t block_size = 65536;

void empty_buffer(std::string& buffer) {
    buffer.clear();
    if (buffer.capacity() > 16 * block_size)
        buffer.shrink_to_fit();
}

} // namespace

Stream::Stream(EventLoop& loop, Fd socket, OnInput on_input, Callback on_end)
    : socket_(std::move(socket)), on_input_(std::move(on_input)), on_end_(std::move(on_end)),
      readable_(loop, socket_.get(), Watch::For::reading, [this] { read_once(); }),
      writable_(loop, socket_.get(), Watch::For::writing, [this] { write_queued(); }) {
    readable_.start();
}

void Stream::send(std::string_view bytes) {
    if (open() && output_.empty())
        bytes.remove_prefix(write_some(bytes));
    if (open() && !bytes.empty()) {
        output_ += bytes;
        writable_.start();
    }
}

// A broken connection swallows the bytes; the reading side reports it.
size_t Stream::write_some(std::string_view bytes) {
    const ssize_t count = ::send(fd(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count >= 0)
        return count;
    return errno == EAGAIN ? 0 : bytes.size();
}

void Stream::write_queued() {
    sent_ += write_some(std::string_view(output_).substr(sent_));
    if (unsent() == 0) {
        writable_.stop();
        empty_buffer(output_);
        sent_ = 0;
        if (on_drained_)
            on_drained_();
    } else if (sent_ > unsent()) {
        output_.erase(0, std::exchange(sent_, 0));
    }
}

void Stream::read_now() {
    // More than a socket holds, but bounded against an endless writer.
    constexpr int most_blocks = 16;
    for (int block = 0; block < most_blocks && open() && read_once();)
        ++block;
}

bool Stream::read_once() {
    std::array<char, block_size> block;
    const ssize_t count = reads_ancillary_ ? local_socket::receive(fd(), block, ancillary_)
                                           : recv(fd(), block.data(), block.size(), MSG_DONTWAIT);
    if (count <= 0) {
        if (count == 0 || errno != EAGAIN) {
            close();
            on_end_();
        }
        return false;
    }
    if (!keeps_descriptors_)
        ancillary_.descriptors.clear();
    input_.append(block.data(), count);
    std::string_view unread = input_;
    for (size_t used = 1; used > 0 && open() && !unread.empty(); unread.remove_prefix(used))
        used = on_input_(unread);
    if (unread.empty())
        empty_buffer(input_);
    else
        input_.erase(0, input_.size() - unread.size());
    return true;
}

void Stream::watch_senders() {
    const int on = 1;
    reads_ancillary_ = setsockopt(fd(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on) == 0;
}

void Stream::close() {
    readable_.stop();
    writable_.stop();
    socket_.close();
}

Listener::Listener(EventLoop& loop, Fd bound_socket, std::function<void(Fd)> on_connection,
                   std::function<bool()> make_room)
    : socket_(std::move(bound_socket)),
      watch_(loop, socket_.get(), Watch::For::reading,
             [this, take = std::move(on_connection), free_one = std::move(make_room)] {
                 Fd connection(accept4(fd(), nullptr, nullptr, SOCK_CLOEXEC));
                 if (connection)
                     take(std::move(connection));
                 else if (const int error = errno;
                          (error == EMFILE || error == ENFILE || error == ENOMEM) &&
                          !(free_one && free_one()))
                     throw system_error("cannot accept a connection", error);
             }) {
    make_non_blocking(fd());
    checked(listen(fd(), INT_MAX), "cannot listen");
    watch_.start();
}

} // namespace jobshell
