#include "pmix_server/exchange/namespace.hpp"

#include "pmix_server/exchange/exchange.hpp"

#include <algorithm>

namespace jobshell {
namespace {

std::string describe(const names::Request& request) {
    const auto* lookup = std::get_if<names::Lookup>(&request);
    if (lookup == nullptr || lookup->keys.empty())
        return "a call of the name service";
    return "a lookup of '" + printable(join(lookup->keys, "', '")) + "'";
}

} // namespace

Namespace::Namespace(Exchange& exchange, EventLoop& loop, NamespaceHost& host, JobInfo job,
                     WaitLimits limits)
    : exchange_(exchange), loop_(loop), host_(host), job_(std::move(job)),
      everyone_(RankSet::range(0, job_.size())), local_ranks_(job_.layout.ranks_on(job_.node)),
      stalls_(
          loop, limits, [this] { return waits(); },
          [this](const task_event::Stalled& stall) { host_.report(stall); }) {
    for (const Rank rank : local_ranks_)
        members_[rank] = {};
}

void Namespace::offer(FrontEndKind kind, std::unique_ptr<FrontEnd> front_end) {
    front_ends_[kind] = std::move(front_end);
}

TaskContact Namespace::prepare_task(Rank rank) {
    TaskContact contact;
    for (const auto& [kind, offered] : front_ends_)
        offered->prepare_task(rank, contact);
    return contact;
}

void Namespace::join(Rank rank, FrontEndKind kind) {
    // A script may run one program after another, each with a client of its own kind.
    const Presence before = std::exchange(members_.at(rank).presence, Presence::joined);
    if (used_.insert(kind).second && before != Presence::finalized)
        host_.report(task_event::Arrived{rank, kind});
    if (kind != FrontEndKind::native)
        wait_began();
}

void Namespace::finalize(Rank rank) {
    members_.at(rank).presence = Presence::finalized;
    cancel_calls_of(rank);
}

void Namespace::drain_task(Rank rank) {
    for (const auto& [kind, offered] : front_ends_)
        offered->drain_task(rank);
}

void Namespace::when_settled(std::optional<Rank> rank, Callback then) {
    // The exit of a task that is reaped within settle() goes ahead of the queued callbacks.
    if (is_settled_ && (rank || until_settled_.empty()))
        return then();
    until_settled_.emplace_back(rank, std::move(then));
}

void Namespace::settle(std::optional<Rank> lost) {
    is_settled_ = true;
    if (lost) {
        const auto first =
            std::ranges::find(until_settled_, lost, [](const auto& held) { return held.first; });
        if (first != until_settled_.end())
            until_settled_.splice(until_settled_.begin(), until_settled_, first);
        else
            host_.client_lost(*lost);
    }
    while (is_settled_ && !until_settled_.empty()) {
        const Callback then = std::move(until_settled_.front().second);
        until_settled_.pop_front();
        loop_.guard(then);
    }
}

void Namespace::task_ended(Rank rank) {
    members_.at(rank).ended = true;
    for (const auto& [kind, offered] : front_ends_)
        offered->task_ended(rank);
    cancel_calls_of(rank);
    retry_fetches(rank);
    for (const auto& [first_round, latest] : expected_) {
        FenceId fence = first_round;
        fence.round = latest;
        report_if_exited_early(rank, fence);
    }
}

void Namespace::cancel_calls_of(Rank rank) {
    exchange_.fetches().caller_left({job_.id, rank});
    if (!std::exchange(members_.at(rank).uses_names, false))
        return;
    exchange_.receive(exchange_.self(), job_.id,
                      NameRequest{exchange_.self(), 0, rank, {}, names::Leave{}});
    std::vector<uint64_t> tickets;
    for (const auto& [ticket, call] : name_calls_)
        if (call.rank == rank)
            tickets.push_back(ticket);
    for (const uint64_t ticket : tickets)
        finish({exchange_.self(), ticket, {CallStatus::cancelled, {}}});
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
    watch_for_early_exits(fence);
    if (!fence.spans_jobs())
        return;
    const Collective collective = Collective::of(job_.id, fence);
    for (const auto& [id, ranks] : collective.procs)
        if (Namespace* other = exchange_.find(id); other != nullptr && other != this)
            other->watch_for_early_exits(collective.seen_from(id, fence.round));
}

void Namespace::watch_for_early_exits(const FenceId& fence) {
    FenceId first_round = fence;
    first_round.round = std::min<uint64_t>(fence.round, 1);
    uint64_t& latest = expected_[first_round];
    latest = std::max(latest, fence.round);
    for (const Rank rank : local_ranks_)
        report_if_exited_early(rank, fence);
}

bool Namespace::has_entered(Rank rank, const FenceId& fence) const {
    return exchange_.collectives().has_entered({job_.id, rank}, fence);
}

bool Namespace::is_missing(Rank rank, const FenceId& fence) const {
    if (job_.fault_tolerant && has_failed(rank))
        return false;
    if (fence.is_start_up())
        return presence(rank) == Presence::absent;
    const auto front_end = front_ends_.find(fence.front_end);
    return fence.group.contains(rank) &&
           (front_end == front_ends_.end() || !front_end->second->has_entered(rank, fence));
}

void Namespace::report_if_exited_early(Rank rank, const FenceId& fence) {
    if (has_ended(rank) && is_missing(rank, fence))
        host_.report(task_event::ExitedWhileAwaited{rank});
}

std::vector<Wait> Namespace::waits() {
    std::vector<Wait> all;
    for (const auto& [kind, offered] : front_ends_)
        for (Wait& wait : offered->waits())
            all.push_back(std::move(wait));
    exchange_.collectives().list_waits(job_.id, all);
    exchange_.fetches().list_waits(job_.id, all);
    // Open MPI's lookups time out after ten minutes, so report them as stalls before that.
    for (const auto& [ticket, call] : name_calls_)
        all.push_back({call.rank, call.wait, std::nullopt, false});
    for (const auto& [ticket, wait] : spawns_)
        all.push_back(wait);
    std::erase_if(all, [&](const Wait& wait) { return has_ended(wait.rank); });
    return all.empty() ? start_up_waits() : all;
}

// OpenPMIx hides a fence until all of the node's ranks have entered, and MPICH 5 gathers them in
// shared memory. The only sign of such a wait is then that another local rank has not connected.
std::vector<Wait> Namespace::start_up_waits() const {
    const auto is_absent = [](const auto& entry) {
        return entry.second.presence == Presence::absent;
    };
    if (used_.empty() || used_.contains(FrontEndKind::native) ||
        std::none_of(members_.begin(), members_.end(), is_absent))
        return {};
    std::vector<Wait> all;
    const FenceId start_up{*used_.begin(), everyone_, 0};
    for (const auto& [rank, member] : members_)
        if (member.presence == Presence::joined && !member.ended)
            all.push_back({rank, "start-up", start_up});
    return all;
}

void Namespace::abandon(const RankSet& ranks, bool node_is_lost) {
    const RankSet news = without_failed(ranks);
    failed_ = failed_ | ranks;
    if (node_is_lost) {
        lost_ = lost_ | ranks;
        exchange_.fetches().owners_lost(job_.id, ranks);
    }
    if (news.empty())
        return;
    announce_deaths(job_, news);
    for (const JobId peer : peers_)
        exchange_.find(peer)->announce_deaths(job_, news);
    exchange_.collectives().ranks_failed();
    for (const auto& [kind, offered] : front_ends_)
        offered->fail_abandoned_waits();
    for (const Rank rank : local_ranks_)
        if (news.contains(rank))
            retry_fetches(rank);
}

void Namespace::announce_deaths(const JobInfo& job, const RankSet& ranks) {
    if (job_.fault_tolerant)
        for (const auto& [kind, offered] : front_ends_)
            offered->ranks_died(job, ranks);
}

std::string Namespace::title() const {
    return "the job that runs '" + printable(job_.apps.at(0).command, 80) + "'";
}

RankSet Namespace::without_failed(const RankSet& ranks) const {
    std::vector<Rank> rest = ranks.list();
    std::erase_if(rest, [&](Rank rank) { return has_failed(rank); });
    return RankSet(std::move(rest));
}

std::vector<Vertex> Namespace::shells_of(const RankSet& ranks) const {
    if (ranks == everyone_) // every node has a rank, so none need be looked up
        return job_.vertices;
    std::set<Vertex> shells;
    for (const Rank rank : ranks.list())
        shells.insert(shell_of(rank));
    return {shells.begin(), shells.end()};
}

void Namespace::note_peers(const ProcSet& procs) {
    for (const auto& [job, ranks] : procs)
        if (job != job_.id)
            peers_.insert(job);
}

void Namespace::job_removed(const JobInfo& other) {
    peers_.erase(other.id);
    std::erase_if(expected_, [&](const auto& entry) {
        return entry.first.participants(job_.id).contains(other.id);
    });
    for (const auto& [kind, offered] : front_ends_)
        offered->job_removed(other);
}

void Namespace::deliver(const Notification& event) {
    std::vector<Rank> ranks = local_ranks_;
    std::erase_if(ranks, [&](Rank rank) {
        return has_ended(rank) || !contains(event.targets, {job_.id, rank});
    });
    if (const auto front_end = front_ends_.find(event.front_end);
        front_end != front_ends_.end() && !ranks.empty())
        loop_.guard([&] { front_end->second->notify(ranks, event); });
}

void Namespace::on_relay_request(const FenceId& fence) {
    if (const auto front_end = front_ends_.find(fence.front_end); front_end != front_ends_.end())
        front_end->second->on_relay_request(fence.round);
}

void Namespace::spawn(Rank rank, const SpawnRequest& request, OnSpawned then) {
    const uint64_t ticket = ++last_ticket_;
    const bool names_program = !request.apps.empty() && !request.apps[0].argv.empty();
    spawns_[ticket] = {
        rank, "a spawn of '" + printable(names_program ? request.apps[0].argv[0] : "") + "'",
        std::nullopt, false};
    wait_began();
    host_.spawn(rank, request, [this, ticket, kept = std::move(then)](const SpawnResult& result) {
        spawns_.erase(ticket);
        kept(result);
    });
}

void Namespace::ask_names(Rank rank, FrontEndKind kind, names::Request request, OnNames then) {
    const uint64_t ticket = ++last_ticket_;
    members_.at(rank).uses_names = true;
    name_calls_[ticket] = {rank, describe(request), std::move(then)};
    wait_began();
    exchange_.receive(exchange_.self(), job_.id,
                      NameRequest{exchange_.self(), ticket, rank, kind, std::move(request)});
}

void Namespace::finish(const NameReply& reply) {
    if (const auto call = name_calls_.extract(reply.ticket))
        call.mapped().then(reply.answer);
}

void Namespace::serve(const Fetch& request) {
    const auto front_end = front_ends_.find(request.front_end);
    if (front_end == front_ends_.end())
        return reply(request, CallStatus::unreachable);
    front_end->second->serve_fetch(request);
}

void Namespace::cancel(const FetchCancelled& request) {
    if (const auto held = held_fetches_.find(request.owner); held != held_fetches_.end())
        std::erase_if(held->second, [&](const Fetch& fetch) {
            return fetch.asker == request.asker && fetch.ticket == request.ticket;
        });
}

void Namespace::retry_fetches(Rank owner) {
    if (const auto held = held_fetches_.extract(owner))
        for (const Fetch& request : held.mapped())
            serve(request);
}

void Namespace::reply(const Fetch& request, CallStatus status, std::string data) {
    exchange_.receive(exchange_.self(), job_.id,
                      Fetched{request.asker, request.ticket, status, std::move(data)});
}

void Namespace::answer(const Fetch& request, std::optional<std::string> data) {
    if (data)
        reply(request, CallStatus::done, std::move(*data));
    else
        reply(request, CallStatus::not_found);
}

void Namespace::answer_for_ended(const Fetch& request) {
    if (has_failed(request.owner))
        return reply(request, CallStatus::unreachable);
    if (presence(request.owner) == Presence::finalized || request.timed || !request.waits)
        return reply(request, CallStatus::not_found);
    // Hold Gets from a rank that exited without Finalize, so that it is blamed and not its readers.
    hold(request);
    host_.report(task_event::ExitedWhileAwaited{request.owner});
}

} // namespace jobshell
