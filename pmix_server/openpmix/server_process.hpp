#pragma once

#include "pmix_server/exchange/exchange.hpp"
#include "pmix_server/openpmix/messages.hpp"
#include "support/stream.hpp"

#include <deque>

namespace jobshell::openpmix {

// The shell's end of js-openpmix. The library gets a process of its own because it corrupts its
// heap when several clients die in one fence, and blocks on a silent caller.
class ServerProcess : public std::enable_shared_from_this<ServerProcess> {
public:
    struct End {
        std::string message;
        bool is_crash = false; // perhaps over a client's death; no client has noticed it yet
    };

    // Either callback may destroy this.
    ServerProcess(Exchange& exchange, std::function<void(Up)> on_message,
                  std::function<void(const End&)> on_end);

    void start(const down::Start& settings);
    void send(const Down& message);
    void hand_over_port(const std::string& name_space, int port);

    // Handles what the server has said so far.
    void drain();
    // First waits a while for it to do all that it was sent, and to report lost clients.
    void flush();

private:
    size_t read_frame(std::string_view bytes);
    size_t read_fatal_signal(std::string_view bytes);
    void deliver(bool with_crash);

    std::function<void(Up)> on_message_;
    std::function<void(const End&)> on_end_;
    std::unique_ptr<Stream> stream_;
    std::unique_ptr<Stream> side_channel_;
    std::deque<Up> received_; // since handling one may lead back here
    Timer delivery_;
    std::optional<End> end_;
    bool has_spoken_ = false;
    size_t flushes_awaited_ = 0;
};

} // namespace jobshell::openpmix
