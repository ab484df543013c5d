#include "shell/tree/link.hpp"

#include "support/wire.hpp"

#include <endian.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <cstring>

namespace jobshell {
namespace {

// A piece of a message ends with the number of bytes that are still to come.
using Remaining = uint32_t;
constexpr size_t piece_size = 128 << 10;

void set_option(int socket, int level, int name, int value) {
    setsockopt(socket, level, name, &value, sizeof value);
}

} // namespace

Link::Link(EventLoop& loop, Fd socket, const std::string& secret, LinkCodec::Side side)
    : codec_(secret, side),
      stream_(
          loop, std::move(socket), [this](std::string_view bytes) { return read(bytes); },
          [this] { end(closed_by_peer); }),
      failure_due_(loop, [this] { std::rethrow_exception(std::exchange(failure_, nullptr)); }) {
    set_option(fd(), IPPROTO_TCP, TCP_NODELAY, 1);
    stream_.on_drained([this] { send_pieces(); });
    stream_.send(codec_.greeting());
}

void Link::send(Message message) {
    if (message.body && message.body->size() > LinkCodec::max_message_size)
        throw Error("a fence or Get would move more than 1 GiB between two nodes");
    if (open())
        outgoing_.push_back(std::move(message));
    send_pieces();
}

void Link::send_pieces() {
    while (!outgoing_.empty() && stream_.unsent() < piece_size) {
        Message& message = outgoing_.front();
        std::string piece = std::exchange(message.head, {});
        std::string_view body = message.body ? *message.body : std::string_view();
        body.remove_prefix(sent_of_body_);
        const size_t size = std::min(piece_size, body.size());
        const Remaining remaining = htole32(body.size() - size);
        piece.reserve(piece.size() + size + sizeof remaining);
        piece.append(body.substr(0, size));
        piece.append(reinterpret_cast<const char*>(&remaining), sizeof remaining);
        stream_.send(codec_.seal(piece));
        sent_of_body_ = remaining == 0 ? 0 : sent_of_body_ + size;
        if (remaining == 0)
            outgoing_.pop_front();
    }
}

void Link::take_piece(std::string piece, const Handlers& handlers) {
    Remaining remaining = 0;
    if (piece.size() < sizeof remaining)
        throw wire::Malformed();
    std::memcpy(&remaining, &piece[piece.size() - sizeof remaining], sizeof remaining);
    remaining = le32toh(remaining);
    piece.resize(piece.size() - sizeof remaining);
    if (remaining > 0 || !incoming_.empty()) {
        incoming_.reserve(incoming_.size() + piece.size() + remaining);
        incoming_ += piece;
        if (remaining > 0)
            return;
        piece = std::exchange(incoming_, {});
    }
    if (handlers.on_message)
        handlers.on_message(piece);
}

void Link::close() {
    stream_.close();
    outgoing_.clear();
}

void Link::probe_peer_machine(Duration timeout) const {
    constexpr int probes = 4;
    const int seconds = std::clamp<int64_t>(timeout.count() / 1000 / (probes + 1), 1, 3600);
    set_option(fd(), IPPROTO_TCP, TCP_KEEPIDLE, seconds);
    set_option(fd(), IPPROTO_TCP, TCP_KEEPINTVL, seconds);
    set_option(fd(), IPPROTO_TCP, TCP_KEEPCNT, probes);
    set_option(fd(), SOL_SOCKET, SO_KEEPALIVE, 1);
}

size_t Link::read(std::string_view bytes) {
    silences_ = 0;
    has_received_data_ = true;
    const auto handlers = handlers_;
    const bool was_proven = codec_.is_proven();
    LinkCodec::Decoded decoded;
    try {
        decoded = codec_.decode(bytes);
        if (!decoded.reply.empty())
            stream_.send(decoded.reply);
        if (codec_.is_proven() && !was_proven && handlers->on_proven)
            handlers->on_proven();
        if (decoded.message)
            take_piece(std::move(*decoded.message), *handlers);
    } catch (const LinkCodec::Broken& broken) {
        end(broken.what());
    } catch (const wire::Malformed&) {
        end("it sent a malformed message");
    } catch (const std::exception&) {
        if (!incoming_.empty() || decoded.used == 0) // the rest of the stream could not be decoded
            end("a message did not fit in memory");
        failure_ = failure_ ? failure_ : std::current_exception();
        failure_due_.start({});
    }
    return decoded.used;
}

void Link::end(const std::string& why) {
    close();
    if (const auto handlers = handlers_; handlers->on_end)
        handlers->on_end(why);
}

} // namespace jobshell
