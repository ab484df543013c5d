#pragma once

#include "support/event_loop.hpp"

namespace jobshell {

// A socket on the loop, with buffers both ways. Unlike a bufferevent, it writes at once rather
// than on the loop's next turn, which a fence would pay for at every hop.
class Stream {
public:
    // `on_input` takes the unread bytes and returns how many it used; it is called until it uses
    // none. `on_end` is called once, when the peer has gone. Either may call close(), and neither
    // may destroy the stream.
    using OnInput = std::function<size_t(std::string_view)>;
    Stream(EventLoop& loop, Fd socket, OnInput on_input, Callback on_end);

    void send(std::string_view bytes);
    size_t unsent() const { return output_.size() - sent_; }

    // Handles what has arrived so far, without waiting for the loop.
    void read_now();

    void close();
    bool open() const { return static_cast<bool>(socket_); }
    int fd() const { return socket_.get(); }

private:
    bool read_once();
    size_t write_some(std::string_view bytes);
    void write_queued();

    Fd socket_;
    OnInput on_input_;
    Callback on_end_;
    std::string input_;
    std::string output_;
    size_t sent_ = 0;
    Watch readable_;
    Watch writable_;
};

// Accepts connections for as long as it lives.
class Listener {
public:
    Listener(EventLoop& loop, Fd bound_socket, std::function<void(Fd)> on_connection);
    int fd() const { return socket_.get(); }

private:
    Fd socket_;
    Watch watch_;
};

} // namespace jobshell
