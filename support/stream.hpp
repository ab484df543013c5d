#pragma once

#include "support/event_loop.hpp"
#include "support/local_socket.hpp"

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
    // Is called whenever all that had to be queued has been written.
    void on_drained(Callback callback) { on_drained_ = std::move(callback); }
    size_t unsent() const { return output_.size() - sent_; }

    // Handles what has arrived so far, without waiting for the loop.
    void read_now();

    // take_descriptors() returns those that the peer has passed with its bytes since
    // keep_descriptors() was called.
    void keep_descriptors() { reads_ancillary_ = keeps_descriptors_ = true; }
    std::vector<Fd> take_descriptors() { return std::exchange(ancillary_.descriptors, {}); }

    // Who wrote the bytes that were read last, if watch_senders() was called; else 0.
    void watch_senders();
    pid_t sender() const { return ancillary_.sender; }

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
    Callback on_drained_;
    local_socket::Ancillary ancillary_;
    std::string input_;
    std::string output_;
    size_t sent_ = 0;
    bool reads_ancillary_ = false;
    bool keeps_descriptors_ = false;
    Watch readable_;
    Watch writable_;
};

// Accepts connections for as long as it lives.
class Listener {
public:
    // Out of descriptors, it calls `make_room`, and throws unless that returns true.
    Listener(EventLoop& loop, Fd bound_socket, std::function<void(Fd)> on_connection,
             std::function<bool()> make_room = {});
    int fd() const { return socket_.get(); }
    // While paused, connections wait in the kernel's queue and cost no descriptor.
    void pause(bool pauses) { pauses ? watch_.stop() : watch_.start(); }

private:
    Fd socket_;
    Watch watch_;
};

} // namespace jobshell
