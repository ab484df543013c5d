#pragma once

#include "pmix_server/exchange/exchange.hpp"
#include "pmix_server/native/server/pending_call.hpp"

#include <deque>

namespace jobshell::native {

// Events for a job's local ranks. They are queued until the client says that it listens, since only
// then does it have a thread to read them.
class EventQueues {
public:
    explicit EventQueues(Namespace& nspace) : nspace_(nspace) {}

    void listen(const PendingCall& caller);
    void stop_listening(Rank rank) { queues_.erase(rank); }
    void raise(Rank sender, const request::Notify& request);
    void deliver(const std::vector<Rank>& ranks, const PmixEvent& event);

private:
    struct Queue {
        std::weak_ptr<Stream> listener;
        std::deque<std::shared_ptr<const std::string>> frames;
        size_t size = 0;
    };

    Namespace& nspace_;
    std::map<Rank, Queue> queues_;
};

} // namespace jobshell::native
