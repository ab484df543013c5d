#pragma once

#include "pmix_server/exchange/exchange.hpp"
#include "pmix_server/openpmix/messages.hpp"
#include "support/stream.hpp"

#include <deque>

namespace jobshell::openpmix {

// A server whose flush takes longer than this is considered hung.
constexpr Duration longest_flush{1500};

// The shell's end of js-openpmix. OpenPMIx gets a process of its own because it corrupts its heap
// when several clients die in one fence, and blocks on a client that connects and sends nothing.
class ServerProcess : public std::enable_shared_from_this<ServerProcess> {
public:
    struct End {
        std::string message;
        bool is_crash = false; // perhaps caused by a client's death; clients have not noticed yet
    };

    // Either callback may destroy this.
    ServerProcess(Exchange& exchange, std::function<void(Up)> on_message,
                  std::function<void(const End&)> on_end);

    void start(const down::Start& settings);
    void send(const Down& message);
    void hand_over_port(const std::string& name_space, int port);

    // Handles the messages that the server has sent so far.
    void drain();
    // Fires `done` once the server has done all that it was sent and has reported lost clients, or
    // has ended.
    void flush(std::weak_ptr<Timer> done);
    bool is_stuck() const;

private:
    struct Flush {
        Clock::time_point sent;
        std::weak_ptr<Timer> done;
    };

    void finish_flush();
    size_t read_frame(std::string_view bytes);
    size_t read_fatal_signal(std::string_view bytes);
    void deliver(bool with_crash);

    std::function<void(Up)> on_message_;
    std::function<void(const End&)> on_end_;
    std::unique_ptr<Stream> stream_;
    std::unique_ptr<Stream> side_channel_;
    std::deque<Up> received_; // queued, since a handler may call back into this object
    Timer delivery_;
    std::optional<End> end_;
    bool has_received_data_ = false;
    std::deque<Flush> flushes_;
};

} // namespace jobshell::openpmix
