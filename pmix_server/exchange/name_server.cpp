#include "pmix_server/exchange/name_server.hpp"

#include "pmix_server/exchange/exchange.hpp"

#include <algorithm>

namespace jobshell {

using names::Persistence;
using names::Range;

bool NameServer::Value::reaches(const Requester& caller) const {
    return range == Range::process ? caller.proc == publisher.proc
           : range == Range::node  ? caller.shell == publisher.shell
           : range == Range::job   ? caller.proc.job == publisher.proc.job
                                   : true;
}

void NameServer::serve(JobId job, NameRequest request) {
    const Requester caller{{job, request.rank}, request.asker, request.ticket, request.front_end};
    std::visit([&](auto& body) { serve(caller, std::move(body)); }, request.body);
}

CallStatus NameServer::check(const Requester& caller, const names::Publish& request) {
    size_t total_size = total_size_;
    for (const auto& [key, bytes] : request.values) {
        total_size += key.size() + bytes.size();
        if (key.size() > names::max_key_size || bytes.size() > names::max_value_size)
            return CallStatus::over_limit;
        for (auto [old, end] = values_.equal_range(key); old != end;) {
            const Value& value = old->second;
            // Two clients that connect to one port at once publish the same first-read key.
            const bool queues = value.persistence == Persistence::first_read &&
                                request.persistence == Persistence::first_read;
            if (queues || value.range != request.range || !value.reaches(caller))
                ++old;
            else if (exchange_.find(value.publisher.proc.job) == nullptr)
                old = erase(old); // so that a server can be started again
            else
                return CallStatus::exists;
        }
    }
    return total_size > names::max_total_size ||
                   values_.size() + request.values.size() > names::max_count
               ? CallStatus::over_limit
               : CallStatus::done;
}

void NameServer::serve(const Requester& caller, names::Publish request) {
    if (const CallStatus status = check(caller, request); status != CallStatus::done)
        return reply(caller, {status, {}});
    const std::string& name_space = exchange_.find(caller.proc.job)->job().name_space;
    for (auto& [key, bytes] : request.values) {
        total_size_ += key.size() + bytes.size();
        values_.emplace(
            key, Value{std::move(bytes), caller, name_space, request.range, request.persistence});
    }
    reply(caller, {CallStatus::done, {}});
    for (auto next = waiting_.begin(); next != waiting_.end();) {
        if (!is_ready(next->caller, next->lookup)) {
            ++next;
            continue;
        }
        const WaitingLookup ready = std::move(*next);
        waiting_.erase(next);
        answer(ready.caller, ready.lookup);
        next = waiting_.begin(); // the caller may have asked again from within the reply
    }
}

void NameServer::serve(const Requester& caller, names::Lookup request) {
    if (is_ready(caller, request))
        return answer(caller, request);
    if (waiting_.size() >= names::max_count)
        return reply(caller, {CallStatus::over_limit, {}});
    // The timeout runs on the root, so that no first-read value is consumed for a caller that has
    // given up.
    const auto entry = waiting_.insert(waiting_.end(), {caller, std::move(request), nullptr});
    entry->deadline = deadline(exchange_.loop(), entry->lookup.timeout, [this, entry, caller] {
        waiting_.erase(entry);
        reply(caller, {CallStatus::timed_out, {}});
    });
}

void NameServer::serve(const Requester& caller, const names::Unpublish& request) {
    if (request.keys.empty())
        erase_if(values_.begin(), values_.end(),
                 [&](const Value& value) { return value.publisher.proc == caller.proc; });
    bool found_all = true;
    for (const std::string& key : request.keys)
        found_all &=
            erase_if(values_.lower_bound(key), values_.upper_bound(key), [&](const Value& value) {
                return value.publisher.proc.job == caller.proc.job && value.reaches(caller);
            });
    reply(caller, {found_all ? CallStatus::done : CallStatus::not_found, {}});
}

void NameServer::serve(const Requester& caller, names::Leave /*request*/) {
    waiting_.remove_if([&](const WaitingLookup& wait) { return wait.caller.proc == caller.proc; });
    erase_if(values_.begin(), values_.end(), [&](const Value& value) {
        return value.publisher.proc == caller.proc && value.persistence == Persistence::process;
    });
}

void NameServer::remove_job(JobId job) {
    waiting_.remove_if([&](const WaitingLookup& wait) { return wait.caller.proc.job == job; });
    erase_if(values_.begin(), values_.end(), [&](const Value& value) {
        return value.publisher.proc.job == job &&
               (value.persistence != Persistence::tree || value.range == Range::process ||
                value.range == Range::job);
    });
    std::erase_if(registered_pairs_,
                  [&](const auto& pair) { return pair.first == job || pair.second == job; });
}

// The oldest value of the narrowest range.
NameServer::Values::iterator NameServer::find(const Requester& caller, const std::string& key) {
    auto best = values_.end();
    for (auto [value, end] = values_.equal_range(key); value != end; ++value)
        if (value->second.reaches(caller) &&
            (best == values_.end() || value->second.range < best->second.range))
            best = value;
    return best;
}

bool NameServer::is_ready(const Requester& caller, const names::Lookup& lookup) {
    const size_t published = std::ranges::count_if(
        lookup.keys, [&](const std::string& key) { return find(caller, key) != values_.end(); });
    return published >= std::min<size_t>(lookup.wait_for, lookup.keys.size());
}

void NameServer::answer(const Requester& caller, const names::Lookup& lookup) {
    names::Answer answer{CallStatus::not_found, {}};
    std::set<JobId> publishers;
    for (const std::string& key : lookup.keys) {
        const auto found = find(caller, key);
        if (found == values_.end())
            continue;
        const Value& value = found->second;
        // Each front end has its own form for values, and its own collectives.
        if (value.publisher.front_end != caller.front_end)
            return reply(caller, {CallStatus::unreachable, {}});
        answer.status = CallStatus::done;
        answer.found.push_back({key, value.bytes, value.name_space, value.publisher.proc.rank});
        publishers.insert(value.publisher.proc.job);
        if (value.persistence == Persistence::first_read)
            erase(found);
    }
    reply_once_registered(caller, std::move(answer), std::move(publishers));
}

// The caller may use another job's name at once, on any node, so first register both jobs on all
// shells.
void NameServer::reply_once_registered(const Requester& caller, names::Answer answer,
                                       std::set<JobId> jobs) {
    const JobId own = caller.proc.job;
    const Namespace* nspace = exchange_.find(own);
    if (nspace == nullptr)
        return;
    std::erase_if(jobs, [&](JobId job) {
        const Namespace* other = exchange_.find(job);
        return job == own || other == nullptr ||
               registered_pairs_.contains(std::minmax(own, job)) ||
               other->job().parent_name_space == nspace->job().name_space ||
               nspace->job().parent_name_space == other->job().name_space;
    });
    if (jobs.empty())
        return reply(caller, std::move(answer));
    const JobId other = jobs.extract(jobs.begin()).value();
    exchange_.host().register_on_all_shells(
        own, other, [this, caller, other, kept = std::move(answer), rest = std::move(jobs)] {
            if (exchange_.find(caller.proc.job) != nullptr && exchange_.find(other) != nullptr)
                registered_pairs_.insert(std::minmax(caller.proc.job, other));
            reply_once_registered(caller, kept, rest);
        });
}

void NameServer::reply(const Requester& caller, names::Answer answer) {
    exchange_.receive(exchange_.self(), caller.proc.job,
                      NameReply{caller.shell, caller.ticket, std::move(answer)});
}

NameServer::Values::iterator NameServer::erase(Values::iterator value) {
    total_size_ -= value->first.size() + value->second.bytes.size();
    return values_.erase(value);
}

bool NameServer::erase_if(Values::iterator first, Values::iterator last,
                          const std::function<bool(const Value&)>& condition) {
    const size_t before = values_.size();
    while (first != last)
        first = condition(first->second) ? erase(first) : std::next(first);
    return values_.size() < before;
}

} // namespace jobshell
