#pragma once

#include "pmix_server/native/client/status.hpp"
#include "pmix_server/native/client/worker.hpp"
#include "pmix_server/native/shared/protocol.hpp"

#include <map>

namespace jobshell::native {

// The client's socket to its shell, shared by threads. Whichever is waiting reads for all.
class Channel {
public:
    using OnReply = std::function<void(pmix_status_t)>;

    // Connects and asks to attach; confirm_attachment() waits for the answer.
    Channel(const char* socket_name, Rank rank);
    Greeting take_greeting();
    void confirm_attachment();

    void tell(Request::Body body) { send({0, std::move(body)}); }
    pmix_status_t ask(Request::Body body);
    void ask_later(Request::Body body, OnReply on_reply);

    // Open requests fail, and their callbacks have run by the time this returns.
    void close();

private:
    void send(const Request& request);
    pmix_status_t await(uint64_t id);
    void deliver_one();
    void read_reply(std::unique_lock<std::mutex>& lock);

    Fd socket_;
    std::mutex send_mutex_;
    std::mutex mutex_;
    std::condition_variable read_ended_;
    uint64_t last_id_ = 1;
    bool reading_ = false;
    bool lost_ = false;
    std::map<uint64_t, pmix_status_t> replies_;
    std::map<uint64_t, OnReply> deferred_;
    Worker deliverer_;
};

} // namespace jobshell::native
