#include "pmix_server/exchange/exchange.hpp"

namespace jobshell {

Exchange::Exchange(EventLoop& loop, ExchangeHost& host, const TreeShape& shape, Vertex self)
    : loop_(loop), host_(host), shape_(shape), self_(self) {}

Namespace& Exchange::add_job(EventLoop& scope, NamespaceHost& host, JobInfo job,
                             WaitLimits limits) {
    const JobId id = job.id;
    return namespaces_.try_emplace(id, scope, host, std::move(job), shape_, self_, limits)
        .first->second;
}

void Exchange::remove_job(JobId job) {
    namespaces_.erase(job);
}

// A message may still be under way when its job is removed.
void Exchange::receive(Vertex from, JobId job, PeerMessage message) {
    if (const auto found = namespaces_.find(job); found != namespaces_.end())
        found->second.loop().guard([&] { found->second.receive(from, std::move(message)); });
}

} // namespace jobshell
