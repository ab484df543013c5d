#pragma once

#include "pmix_server/native/client/status.hpp"
#include "pmix_server/native/client/worker.hpp"
#include "pmix_server/native/shared/protocol.hpp"

#include <map>

namespace jobshell::native {

// The client's socket to its shell, shared by threads. One waiting thread reads the replies for
// all.
class Channel {
public:
    using OnReply = std::function<void(const Reply&)>;

    // Connects and asks to attach; confirm_attachment() waits for the answer.
    Channel(const char* socket_name, Rank rank);
    Greeting take_greeting();
    void confirm_attachment();

    void send_notice(ClientRequest::Body body) { send({0, std::move(body)}); }
    Reply call(ClientRequest::Body body);
    pmix_status_t ask(ClientRequest::Body body) { return call(std::move(body)).status; }
    void ask_later(ClientRequest::Body body, OnReply on_reply);
    // From the first call on, a thread waits for the shell's events. `on_event` must not block.
    void listen(std::function<void(const PmixEvent&)> on_event);
    bool listens();

    // Open requests fail, and their callbacks have run by the time this returns.
    void close();

private:
    void send(const ClientRequest& request);
    Reply await(uint64_t id);
    void deliver_one();
    void read_reply(std::unique_lock<std::mutex>& lock);

    Fd socket_;
    std::mutex send_mutex_;
    std::mutex mutex_;
    std::condition_variable read_ended_;
    uint64_t last_id_ = 1;
    bool reading_ = false;
    bool lost_ = false;
    std::map<uint64_t, Reply> replies_;
    std::map<uint64_t, OnReply> deferred_;
    std::function<void(const PmixEvent&)> on_event_;
    Worker deliverer_;
    Worker listener_;
};

} // namespace jobshell::native
