#pragma once

#include "pmix_server/exchange/front_end.hpp"
#include "support/event_loop.hpp"

namespace jobshell {

class Exchange;

// A task's request for a value of any job's rank.
struct FetchCall {
    JobId job = 0;              // the caller's
    std::optional<Rank> rank{}; // without it, the wait is not reported as a stall
    JobId owner_job = 0;
    Fetch request{};
    std::optional<Duration> timeout{};
    // Called once, in `job`'s scope of the loop, perhaps before fetch() returns.
    std::function<void(CallStatus, std::string data)> then{};
};

// Brings values from their owner's node, also after the owner has ended or failed.
class Fetches {
public:
    explicit Fetches(Exchange& exchange) : exchange_(exchange) {}

    void fetch(FetchCall call);

    // Called by the Exchange.
    void finish(uint64_t ticket, CallStatus status, std::string data = {});
    void list_waits(JobId job, std::vector<Wait>& waits) const;
    void caller_left(Proc caller);
    void owners_lost(JobId job, const RankSet& ranks);
    void remove_job(JobId job);

private:
    struct Open {
        FetchCall call;
        std::unique_ptr<Timer> deadline;
    };

    void give_up(uint64_t ticket, CallStatus status);
    void give_up_if(CallStatus status, const std::function<bool(const FetchCall&)>& condition);

    Exchange& exchange_;
    std::map<uint64_t, Open> open_; // by ticket
    uint64_t last_ticket_ = 0;
};

} // namespace jobshell
