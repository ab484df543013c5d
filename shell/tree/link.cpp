#include "shell/tree/link.hpp"

#include "support/wire.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

namespace jobshell {

Link::Link(EventLoop& loop, Fd socket, const std::string& secret, LinkCodec::Side side)
    : codec_(secret, side),
      stream_(
          loop, std::move(socket), [this](std::string_view bytes) { return read(bytes); },
          [this] { end("the connection was closed"); }),
      failure_due_(loop, [this] { std::rethrow_exception(std::exchange(failure_, nullptr)); }) {
    const int on = 1;
    setsockopt(fd(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    stream_.send(codec_.greeting());
}

size_t Link::read(std::string_view bytes) {
    silences_ = 0;
    const auto handlers = handlers_;
    const bool was_proven = codec_.is_proven();
    LinkCodec::Decoded decoded;
    try {
        decoded = codec_.decode(bytes);
        if (!decoded.reply.empty())
            stream_.send(decoded.reply);
        if (codec_.is_proven() && !was_proven && handlers->on_proven)
            handlers->on_proven();
        if (decoded.message && handlers->on_message)
            handlers->on_message(*decoded.message);
    } catch (const LinkCodec::Broken& broken) {
        end(broken.what());
    } catch (const wire::Malformed&) {
        end("it sent a malformed message");
    } catch (const std::exception&) {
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
