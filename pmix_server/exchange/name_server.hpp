#pragma once

#include "pmix_server/exchange/messages.hpp"
#include "support/event_loop.hpp"

#include <list>
#include <set>

namespace jobshell {

class Exchange;

// The names that tasks have published. Only the root's NameServer is used.
class NameServer {
public:
    explicit NameServer(Exchange& exchange) : exchange_(exchange) {}

    void serve(JobId job, NameRequest request);
    void remove_job(JobId job);

private:
    struct Requester {
        Proc proc;
        Vertex shell = 0;
        uint64_t ticket = 0;
        FrontEndKind front_end{};
    };
    struct Value {
        std::string bytes;
        Requester publisher;
        std::string name_space;
        names::Range range{};
        names::Persistence persistence{};

        bool reaches(const Requester& caller) const;
    };
    struct WaitingLookup {
        Requester caller;
        names::Lookup lookup;
        std::unique_ptr<Timer> deadline;
    };
    using Values = std::multimap<std::string, Value>; // the oldest of a key comes first

    void serve(const Requester& caller, names::Publish request);
    void serve(const Requester& caller, names::Lookup request);
    void serve(const Requester& caller, const names::Unpublish& request);
    void serve(const Requester& caller, names::Leave request);
    CallStatus check(const Requester& caller, const names::Publish& request);
    Values::iterator find(const Requester& caller, const std::string& key);
    bool is_ready(const Requester& caller, const names::Lookup& lookup);
    void answer(const Requester& caller, const names::Lookup& lookup);
    void reply(const Requester& caller, names::Answer answer);
    void reply_once_registered(const Requester& caller, names::Answer answer, std::set<JobId> jobs);
    Values::iterator erase(Values::iterator value);
    bool erase_if(Values::iterator first, Values::iterator last,
                  const std::function<bool(const Value&)>& condition);

    Exchange& exchange_;
    Values values_;
    size_t total_size_ = 0;
    std::list<WaitingLookup> waiting_;
    std::set<std::pair<JobId, JobId>> registered_pairs_;
};

} // namespace jobshell
