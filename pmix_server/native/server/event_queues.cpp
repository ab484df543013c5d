#include "pmix_server/native/server/event_queues.hpp"

namespace jobshell::native {
namespace {

// The limit for a rank that does not listen or does not read. Further events are dropped.
constexpr size_t most_kept_bytes = 4 << 20;

} // namespace

void EventQueues::listen(const PendingCall& caller) {
    Queue& queue = queues_[caller.rank];
    if (const auto stream = caller.connection.lock())
        for (const auto& bytes : queue.frames)
            stream->send(*bytes);
    queue = {caller.connection, {}, 0};
}

void EventQueues::raise(Rank sender, const request::Notify& request) {
    using Range = request::Notify::Range;
    Exchange& exchange = nspace_.exchange();
    PmixEvent event = request.event;
    event.sender = Proc{nspace_.job().id, sender};
    Notification notification{FrontEndKind::native, request.listed, wire::encode(event)};
    std::set<JobId> jobs = nspace_.peers();
    jobs.insert(nspace_.job().id);
    for (const JobId job : jobs) {
        const Namespace& target = *exchange.find(job);
        if (request.range == Range::connected_jobs)
            notification.targets[job] = target.everyone();
        else if (request.range == Range::node && !target.local_ranks().empty())
            notification.targets[job] = RankSet(target.local_ranks());
    }
    exchange.notify(nspace_.job().id, std::move(notification));
}

void EventQueues::deliver(const std::vector<Rank>& ranks, const PmixEvent& event) {
    const auto bytes =
        std::make_shared<const std::string>(frame(Reply{0, PMIX_SUCCESS, wire::encode(event)}));
    for (const Rank rank : ranks) {
        if (event.sender == Proc{nspace_.job().id, rank} || nspace_.has_ended(rank))
            continue;
        Queue& queue = queues_[rank];
        if (const auto stream = queue.listener.lock()) {
            if (stream->unsent() < most_kept_bytes)
                stream->send(*bytes);
            continue;
        }
        queue.frames.push_back(bytes);
        for (queue.size += bytes->size(); queue.size > most_kept_bytes; queue.frames.pop_front())
            queue.size -= queue.frames.front()->size();
    }
}

} // namespace jobshell::native
