#include "pmix_server/exchange/namespace.hpp"

#include "support/overloaded.hpp"

#include <algorithm>

namespace jobshell {

Namespace::Namespace(EventLoop& loop, NamespaceHost& host, JobInfo job, const TreeShape& shape,
                     Vertex self, WaitLimits limits)
    : loop_(loop), host_(host), job_(std::move(job)), shape_(shape),
      position_(shape.position_of(self)), everyone_(RankSet::range(0, job_.size())),
      local_ranks_(job_.layout.ranks_on(job_.node)),
      relay_(
          shape, self, job_.layout,
          [this](Vertex to, const PeerMessage& message) { host_.send(to, message); },
          [this](const FenceStep& step) { front_end(step.id.front_end).release_fence(step); }),
      stalls_(
          loop, limits, [this] { return waits(); },
          [this](const task_event::Stalled& stall) { host_.report(stall); }) {
    for (const Rank rank : local_ranks_)
        members_[rank] = {};
}

void Namespace::offer(FrontEndKind kind, std::unique_ptr<FrontEnd> front_end) {
    front_ends_[kind] = std::move(front_end);
}

FrontEnd& Namespace::front_end(FrontEndKind kind) const {
    return *front_ends_.at(kind);
}

TaskContact Namespace::prepare_task(Rank rank) {
    TaskContact contact;
    for (const auto& [kind, offered] : front_ends_)
        offered->prepare_task(rank, contact);
    return contact;
}

void Namespace::join(Rank rank, FrontEndKind kind) {
    members_.at(rank).presence = Presence::joined;
    if (used_.insert(kind).second)
        host_.report(task_event::Arrived{rank, kind});
    if (kind != FrontEndKind::native)
        wait_began();
}

void Namespace::drain_task(Rank rank) {
    for (const auto& [kind, offered] : front_ends_)
        offered->drain_task(rank);
}

void Namespace::task_ended(Rank rank) {
    members_.at(rank).ended = true;
    for (const auto& [kind, offered] : front_ends_)
        offered->task_ended(rank);
    for (const auto& [group, fence] : expected_)
        report_if_deserted(rank, fence);
}

void Namespace::tasks_are_ending() {
    for (const auto& [kind, offered] : front_ends_)
        offered->tasks_are_ending();
}

void Namespace::close() {
    for (const auto& [kind, offered] : front_ends_)
        offered->close();
}

void Namespace::expect(const FenceId& fence) {
    FenceId& latest = expected_[fence.group];
    if (fence.round >= latest.round)
        latest = fence;
    for (const Rank rank : local_ranks_)
        report_if_deserted(rank, fence);
}

bool Namespace::is_missing(Rank rank, const FenceId& fence) const {
    if (fence.is_start_up())
        return presence(rank) == Presence::absent;
    return fence.group.contains(rank) && !front_end(fence.front_end).has_entered(rank, fence);
}

void Namespace::report_if_deserted(Rank rank, const FenceId& fence) {
    if (has_ended(rank) && is_missing(rank, fence))
        host_.report(task_event::Deserted{rank});
}

std::vector<Wait> Namespace::waits() {
    std::vector<Wait> all;
    for (const auto& [kind, offered] : front_ends_)
        for (Wait& wait : offered->waits())
            if (!has_ended(wait.rank))
                all.push_back(std::move(wait));
    return all.empty() ? start_up_waits() : all;
}

// OpenPMIx keeps a fence to itself until the node's ranks are all in, and MPICH 5 gathers them in
// shared memory. That a neighbour has not even connected is then the one sign of a wait.
std::vector<Wait> Namespace::start_up_waits() const {
    const auto is_absent = [](const auto& entry) {
        return entry.second.presence == Presence::absent;
    };
    if (used_.empty() || used_.contains(FrontEndKind::native) ||
        std::none_of(members_.begin(), members_.end(), is_absent))
        return {};
    std::vector<Wait> all;
    for (const auto& [rank, member] : members_)
        if (member.presence == Presence::joined && !member.ended)
            all.push_back({rank, "start-up", FenceId{*used_.begin(), everyone_, 0}});
    return all;
}

void Namespace::abandon(const RankSet& ranks) {
    abandoned_.push_back(ranks);
    for (const auto& [kind, offered] : front_ends_)
        offered->fail_abandoned_waits();
}

bool Namespace::is_abandoned(const RankSet& group) const {
    return std::any_of(abandoned_.begin(), abandoned_.end(),
                       [&](const RankSet& ranks) { return ranks.overlaps(group); });
}

void Namespace::fetch(Fetch request) {
    request.asker = job_.node;
    receive(position_.subtree.top, std::move(request));
}

void Namespace::answer(const Fetch& request, std::optional<std::string> data) {
    receive(position_.subtree.top,
            Fetched{request.front_end, request.asker, request.ticket, std::move(data)});
}

void Namespace::answer_for_ended(const Fetch& request) {
    // A deserter's askers are woken by the verdict, so that their failure cannot come first.
    if (presence(request.owner) == Presence::finalized || request.timed)
        answer(request, std::nullopt);
    else
        host_.report(task_event::Deserted{request.owner});
}

void Namespace::receive(Vertex from, PeerMessage message) {
    const auto has_reached = [&](NodeId node) {
        if (node != job_.node)
            host_.send(position_.toward(shape_.vertex_of(node)), message);
        return node == job_.node;
    };
    std::visit(Overloaded{
                   [&](FenceStep& step) { relay_.receive(from, std::move(step)); },
                   [&](const Fetch& request) {
                       if (has_reached(job_.layout.node_of(request.owner)))
                           front_end(request.front_end).serve_fetch(request);
                   },
                   [&](const Fetched& reply) {
                       if (has_reached(reply.asker))
                           front_end(reply.front_end).finish_fetch(reply);
                   },
               },
               message);
}

} // namespace jobshell
