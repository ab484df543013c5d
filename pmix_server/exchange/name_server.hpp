#pragma once

#include "pmix_server/exchange/messages.hpp"
#include "support/event_loop.hpp"

#include <list>
#include <set>

namespace jobshell {

class Exchange;

// The tree's published names. Only the root's is used.
class NameServer {
public:
    explicit NameServer(Exchange& exchange) : exchange_(exchange) {}

    void serve(JobId job, NameRequest request);
    void remove_job(JobId job);

private:
    struct Caller {
        Proc proc;
        Vertex shell = 0;
        uint64_t ticket = 0;
        FrontEndKind front_end{};
    };
    struct Value {
        std::string bytes;
        Caller publisher;
        std::string name_space;
        names::Range range{};
        names::Persistence persistence{};

        bool reaches(const Caller& caller) const;
    };
    struct WaitingLookup {
        Caller caller;
        names::Lookup lookup;
        std::unique_ptr<Timer> deadline;
    };
    using Values = std::multimap<std::string, Value>; // the oldest of a key comes first

    void serve(const Caller& caller, names::Publish request);
    void serve(const Caller& caller, names::Lookup request);
    void serve(const Caller& caller, const names::Unpublish& request);
    void serve(const Caller& caller, names::Leave request);
    CallStatus check(const Caller& caller, const names::Publish& request);
    Values::iterator find(const Caller& caller, const std::string& key);
    bool is_ready(const Caller& caller, const names::Lookup& lookup);
    void answer(const Caller& caller, const names::Lookup& lookup);
    void reply(const Caller& caller, names::Answer answer);
    void reply_once_introduced(const Caller& caller, names::Answer answer, std::set<JobId> jobs);
    Values::iterator erase(Values::iterator value);
    bool erase_if(Values::iterator first, Values::iterator last,
                  const std::function<bool(const Value&)>& condition);

    Exchange& exchange_;
    Values values_;
    size_t total_size_ = 0;
    std::list<WaitingLookup> waiting_;
    std::set<std::pair<JobId, JobId>> introduced_;
};

} // namespace jobshell
