#pragma once

#include "shell/tree/link_codec.hpp"
#include "support/stream.hpp"

namespace jobshell {

// An authenticated and encrypted connection to another shell.
class Link {
public:
    // A handler may close the link or replace the handlers, but must not destroy it.
    struct Handlers {
        std::function<void(std::string_view)> on_message;
        std::function<void(const std::string& why)> on_end;
        Callback on_proven;
    };

    Link(EventLoop& loop, Fd socket, const std::string& secret, LinkCodec::Side side);

    void handle(Handlers handlers) { handlers_ = std::make_shared<Handlers>(std::move(handlers)); }
    void send(std::string_view message) { stream_.send(codec_.seal(message)); }
    void close() { stream_.close(); }
    bool open() const { return stream_.open(); }
    int fd() const { return stream_.fd(); }

    // How often in a row this has been called with nothing arriving in between.
    unsigned count_silence() { return ++silences_; }

private:
    size_t read(std::string_view bytes);
    void end(const std::string& why);

    LinkCodec codec_;
    Stream stream_;
    std::shared_ptr<Handlers> handlers_;
    unsigned silences_ = 0;
    std::exception_ptr failure_; // a handler's, kept until its frame is off the stream
    Timer failure_due_;
};

} // namespace jobshell
