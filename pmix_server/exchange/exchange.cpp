#include "pmix_server/exchange/exchange.hpp"

#include "support/overloaded.hpp"
#include "support/wire.hpp"

namespace jobshell {

void ExchangeHost::multicast(const std::vector<Vertex>& neighbours, JobId job,
                             const EncodedMessage& message) {
    const auto decoded = wire::decode<PeerMessage>(*message);
    for (const Vertex neighbour : neighbours)
        send(neighbour, job, decoded);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): those that override it keep them
void ExchangeHost::start_helper(const std::string& name, Fd, std::function<void(int, int)>) {
    throw Error("cannot start " + name + " here");
}

Exchange::Exchange(EventLoop& loop, ExchangeHost& host, const TreeShape& shape, Vertex self)
    : loop_(loop), host_(host), shape_(shape), self_(self), position_(shape.position_of(self)) {}

const TreeShape::Position& Exchange::position() {
    if (self_ == 0 && position_.subtree.end != shape_.size())
        position_ = shape_.position_of(self_);
    return position_;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): it is moved
Namespace& Exchange::add_job(EventLoop& scope, NamespaceHost& host, JobInfo job,
                             WaitLimits limits) {
    const JobId id = job.id;
    Namespace& nspace =
        namespaces_.try_emplace(id, *this, scope, host, std::move(job), limits).first->second;
    if (on_added_)
        on_added_(nspace.job());
    return nspace;
}

void Exchange::watch_jobs(OnJob added, OnJob removed) {
    on_added_ = std::move(added);
    on_removed_ = std::move(removed);
    for (const auto& [id, nspace] : namespaces_)
        if (on_added_)
            on_added_(nspace.job());
}

void Exchange::remove_job(JobId job) {
    const Namespace* removed = find(job);
    if (removed == nullptr)
        return;
    collectives_.remove_job(job);
    fetches_.remove_job(job);
    name_server_.remove_job(job);
    for (auto& [id, nspace] : namespaces_)
        if (id != job)
            nspace.job_removed(removed->job());
    if (on_removed_)
        on_removed_(removed->job());
    // Front ends may call find() while they are destroyed.
    const auto last_look = namespaces_.extract(job);
}

Namespace* Exchange::find(JobId job) {
    const auto found = namespaces_.find(job);
    return found != namespaces_.end() ? &found->second : nullptr;
}

Namespace* Exchange::find(std::string_view name_space) {
    for (auto& [id, nspace] : namespaces_)
        if (nspace.job().name_space == name_space)
            return &nspace;
    return nullptr;
}

// A message may still be under way when its job is removed.
void Exchange::receive(Vertex from, JobId job, PeerMessage message) {
    if (Namespace* nspace = find(job))
        nspace->loop().guard([&] { route(from, *nspace, std::move(message)); });
}

void Exchange::route(Vertex from, Namespace& nspace, PeerMessage message) {
    const JobId job = nspace.job().id;
    const auto has_reached = [&](Vertex destination) {
        if (destination != self_)
            host_.send(position().toward(destination), job, message);
        return destination == self_;
    };
    std::visit(Overloaded{
                   [&](FenceStep& step) { collectives_.receive(from, job, std::move(step)); },
                   [&](const RelayRequest& request) { collectives_.receive(from, job, request); },
                   [&](const Fetch& request) {
                       if (has_reached(nspace.shell_of(request.owner)))
                           nspace.serve(request);
                   },
                   [&](const FetchCancelled& request) {
                       if (has_reached(nspace.shell_of(request.owner)))
                           nspace.cancel(request);
                   },
                   [&](Fetched& reply) {
                       if (has_reached(reply.asker))
                           fetches_.finish(reply.ticket, reply.status, std::move(reply.data));
                   },
                   [&](NameRequest& request) {
                       if (has_reached(0))
                           name_server_.serve(job, std::move(request));
                   },
                   [&](const NameReply& reply) {
                       if (has_reached(reply.asker))
                           nspace.finish(reply);
                   },
                   [&](const Notification& /*event*/) { spread(from, job, message); },
               },
               message);
}

void Exchange::spread(Vertex from, JobId job, const PeerMessage& message) {
    const auto& event = std::get<Notification>(message);
    std::set<Vertex> neighbours;
    for (const auto& [target, ranks] : event.targets) {
        Namespace* nspace = find(target);
        if (nspace == nullptr)
            continue;
        for (const Vertex shell : nspace->shells_of(ranks))
            if (shell != self_)
                neighbours.insert(position().toward(shell));
        nspace->deliver(event);
    }
    neighbours.erase(from);
    for (const Vertex neighbour : neighbours)
        host_.send(neighbour, job, message);
}

} // namespace jobshell
