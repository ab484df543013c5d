#pragma once

#include "shell/tree/link_codec.hpp"
#include "support/stream.hpp"

#include <deque>

namespace jobshell {

// An authenticated and encrypted connection to another shell.
class Link {
public:
    static constexpr const char* closed_by_peer = "the connection was closed";

    struct Message {
        std::string head;
        // Links share the body, and each encrypts a piece at a time, so a large message is in
        // memory once.
        std::shared_ptr<const std::string> body;
    };

    // A handler may close the link or replace the handlers, but must not destroy it.
    struct Handlers {
        std::function<void(std::string_view)> on_message;
        std::function<void(const std::string& why)> on_end;
        Callback on_proven;
    };

    Link(EventLoop& loop, Fd socket, const std::string& secret, LinkCodec::Side side);

    void handle(Handlers handlers) { handlers_ = std::make_shared<Handlers>(std::move(handlers)); }
    void send(Message message);
    void close();
    bool open() const { return stream_.open(); }
    bool has_received_data() const { return has_received_data_; }
    int fd() const { return stream_.fd(); }

    // Returns how many times in a row this has been called with nothing received in between.
    unsigned count_silence() { return ++silences_; }
    // Has the kernel end the link if the peer's machine is unreachable for this long. A stopped
    // peer process does not count, since its kernel still answers.
    void probe_peer_machine(Duration timeout) const;

private:
    void send_pieces();
    void take_piece(std::string piece, const Handlers& handlers);
    size_t read(std::string_view bytes);
    void end(const std::string& why);

    LinkCodec codec_;
    Stream stream_;
    std::shared_ptr<Handlers> handlers_;
    std::deque<Message> outgoing_;
    size_t sent_of_body_ = 0; // of the first queued message
    std::string incoming_;
    unsigned silences_ = 0;
    bool has_received_data_ = false;
    std::exception_ptr failure_; // a handler's exception, kept until its frame is consumed
    Timer failure_due_;
};

} // namespace jobshell
