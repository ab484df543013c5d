#pragma once

#include "pmix_server/exchange/directives.hpp"
#include "pmix_server/native/client/worker.hpp"
#include "pmix_server/native/shared/protocol.hpp"

namespace jobshell::native {

// A process's event handlers, and the events that reach them.
class Events {
public:
    explicit Events(Worker& callbacks) : callbacks_(callbacks) {}

    size_t add(std::vector<pmix_status_t> codes, const Directives& directives,
               pmix_notification_fn_t function);
    bool remove(size_t reference);
    // Runs the chain of handlers on the callback thread, then `done`.
    void notify(pmix_status_t code, const pmix_proc_t& source, const Directives& directives,
                std::function<void()> done);
    // Handles an event from another process or the shell. If no handler takes the event, it is kept
    // for replay().
    void receive(PmixEvent event);
    void replay();

private:
    struct Handler {
        size_t reference;
        int category; // first of all, one code, several codes, any code, last of all
        std::vector<pmix_status_t> codes;
        std::string name;
        pmix_notification_fn_t function;
        std::optional<void*> returned_object;
    };
    struct Chain;

    std::deque<size_t> handlers_for(pmix_status_t code, const Directives& directives);
    void advance(std::shared_ptr<Chain> chain);

    Worker& callbacks_;
    std::mutex mutex_;
    std::vector<Handler> handlers_; // in calling order
    size_t next_reference_ = 0;
    std::deque<PmixEvent> unhandled_; // touched by the callback thread alone
};

} // namespace jobshell::native
