#pragma once

#include "pmix_server/exchange/namespace.hpp"
#include "pmix_server/openpmix/messages.hpp"
#include "support/stream.hpp"

#include <deque>

namespace jobshell::openpmix {

// Runs the OpenPMIx server in a forked process. The library corrupts its heap when several clients
// die in one fence, and blocks on a silent caller; the shell must outlive both.
class ServerProcess {
public:
    ServerProcess(Namespace& nspace, const std::string& library_path, void* hwloc_topology,
                  std::function<void(Up)> on_message, Callback on_crash);

    const Environment& variables() const { return variables_; }
    void send(const Down& message);

    // Handles what the server has said so far.
    void drain();
    // Also what it has yet to say of clients that are already lost.
    void flush();
    // Has it remove the files that clients registered, and end.
    void stop();

private:
    size_t read_frame(std::string_view bytes);
    void wait_until(const std::function<bool()>& is_met, std::optional<Duration> limit);
    void deliver();
    void handle_received();

    std::function<void(Up)> on_message_;
    Callback on_crash_;
    Stream stream_;
    std::deque<Up> received_; // since handling one may lead back here
    Timer delivery_;
    Environment variables_;
    bool flushed_ = false;
};

} // namespace jobshell::openpmix
