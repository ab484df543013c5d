#include "pmix_server/exchange/fetches.hpp"

#include "pmix_server/exchange/exchange.hpp"

namespace jobshell {

void Fetches::fetch(FetchCall call) {
    const uint64_t ticket = ++last_ticket_;
    call.request.asker = exchange_.self();
    call.request.ticket = ticket;
    call.request.timed |= call.timeout.has_value();
    const Fetch request = call.request;
    const JobId owner_job = call.owner_job;
    if (call.rank)
        exchange_.find(call.job)->wait_began();
    Open& open = open_[ticket];
    open.deadline = deadline(exchange_.loop(), call.timeout,
                             [this, ticket] { give_up(ticket, CallStatus::timed_out); });
    open.call = std::move(call);

    const Namespace* owners = exchange_.find(owner_job);
    if (owners == nullptr || request.owner >= owners->job().size())
        finish(ticket, CallStatus::not_found);
    else if (owners->is_lost(request.owner))
        finish(ticket, CallStatus::unreachable);
    else
        exchange_.receive(exchange_.self(), owner_job, request);
}

void Fetches::finish(uint64_t ticket, CallStatus status, std::string data) {
    const auto open = open_.extract(ticket);
    if (Namespace* nspace = open ? exchange_.find(open.mapped().call.job) : nullptr)
        nspace->loop().guard([&] { open.mapped().call.then(status, std::move(data)); });
}

void Fetches::give_up(uint64_t ticket, CallStatus status) {
    const auto open = open_.find(ticket);
    if (open == open_.end())
        return;
    const FetchCall& call = open->second.call;
    exchange_.receive(exchange_.self(), call.owner_job,
                      FetchCancelled{exchange_.self(), ticket, call.request.owner});
    finish(ticket, status);
}

void Fetches::give_up_if(CallStatus status,
                         const std::function<bool(const FetchCall&)>& condition) {
    std::vector<uint64_t> tickets;
    for (const auto& [ticket, open] : open_)
        if (condition(open.call))
            tickets.push_back(ticket);
    for (const uint64_t ticket : tickets)
        give_up(ticket, status);
}

void Fetches::caller_left(Proc caller) {
    give_up_if(CallStatus::cancelled, [&](const FetchCall& call) {
        return call.job == caller.job && call.rank == caller.rank;
    });
}

void Fetches::owners_lost(JobId job, const RankSet& ranks) {
    give_up_if(CallStatus::unreachable, [&](const FetchCall& call) {
        return call.owner_job == job && ranks.contains(call.request.owner);
    });
}

void Fetches::remove_job(JobId job) {
    give_up_if(CallStatus::not_found,
               [&](const FetchCall& call) { return call.job == job || call.owner_job == job; });
}

void Fetches::list_waits(JobId job, std::vector<Wait>& waits) const {
    for (const auto& [ticket, open] : open_) {
        const FetchCall& call = open.call;
        if (call.job != job || !call.rank)
            continue;
        std::string what = "a Get of \"" + printable(call.request.key) + "\" from rank " +
                           std::to_string(call.request.owner);
        if (call.owner_job != job)
            what += " of " + exchange_.find(call.owner_job)->title();
        waits.push_back({*call.rank, std::move(what), std::nullopt, call.request.timed});
    }
}

} // namespace jobshell
