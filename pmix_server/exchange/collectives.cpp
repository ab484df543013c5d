#include "pmix_server/exchange/collectives.hpp"

#include "pmix_server/exchange/exchange.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace jobshell {
namespace {

// The key of an arrival that stands for all of a node's participants. No job has number 0.
constexpr Proc whole_node{0, 0};

// A context id is the number of the shell that assigned it, and below that the shell's own count.
constexpr unsigned context_count_bits = 40;

std::vector<JobId> jobs_of(const ProcSet& procs) {
    std::vector<JobId> jobs;
    jobs.reserve(procs.size());
    for (const auto& [job, ranks] : procs)
        jobs.push_back(job);
    return jobs;
}

std::string describe(Exchange& exchange, const Collective& collective, JobId own_job) {
    if (collective.operation == Operation::group_construct ||
        collective.operation == Operation::group_destruct)
        return std::string(collective.operation == Operation::group_construct ? "the construction"
                                                                              : "the destruction") +
               " of the group '" + printable(collective.tag) + "'";
    const std::string call = collective.operation == Operation::connect      ? "a connect"
                             : collective.operation == Operation::disconnect ? "a disconnect"
                                                                             : "a fence";
    std::vector<std::string> others;
    for (const JobId job : jobs_of(collective.procs))
        if (job != own_job)
            others.push_back(exchange.find(job)->title());
    if (!others.empty())
        return call + " with " + join(others, " and ");
    const RankSet& group = collective.procs.at(own_job);
    return group.size() == exchange.find(own_job)->job().size() ? call
                                                                : call + " of " + group.phrase();
}

} // namespace

Collective Collective::of(JobId job, const FenceId& id) {
    Collective collective{id.front_end, Operation::fence, id.participants(job)};
    if (id.detail) {
        collective.operation = id.detail->operation;
        collective.tag = id.detail->tag;
    }
    return collective;
}

FenceId Collective::seen_from(JobId job, uint64_t round) const {
    FenceId id{front_end, procs.at(job), round};
    if (operation != Operation::fence || procs.size() > 1 || !tag.empty())
        id.detail.emplace(FenceId::Detail{operation, tag, procs}).others.erase(job);
    return id;
}

bool Collectives::knows_jobs(const ProcSet& procs) const {
    return std::ranges::all_of(procs, [&](const auto& part) { return exchange_.find(part.first); });
}

bool Collectives::can_pass(const ProcSet& procs) const {
    return std::ranges::all_of(procs, [&](const auto& part) {
        const Namespace* nspace = exchange_.find(part.first);
        return nspace && (nspace->job().fault_tolerant || !nspace->is_abandoned(part.second));
    });
}

bool Collectives::is_dead(Proc proc) const {
    const Namespace& nspace = *exchange_.find(proc.job);
    return nspace.job().fault_tolerant && nspace.has_failed(proc.rank);
}

Collectives::SeriesEntry& Collectives::entry_of(const Collective& collective) {
    const auto [entry, is_new] = series_.try_emplace(collective);
    if (!is_new)
        return *entry;
    if (const auto idle = rounds_of_idle_groups_.extract(collective))
        entry->second.earlier_rounds = idle.mapped();
    for (const auto& [job, ranks] : collective.procs)
        for (const Rank rank : exchange_.find(job)->local_ranks())
            if (ranks.contains(rank))
                entry->second.local.push_back({job, rank});
    return *entry;
}

void Collectives::enter(const Collective& collective, Arrival arrival) {
    if (!can_pass(collective.procs))
        return finish(arrival, {CallStatus::unreachable});
    SeriesEntry& entry = entry_of(collective);
    Series& series = entry.second;
    const Proc proc = arrival.rank ? Proc{arrival.job, *arrival.rank} : whole_node;

    // A call that timed out too late to be withdrawn still counts as entered. The new call resumes
    // that round.
    auto round = std::ranges::find_if(series.rounds, [&](const auto& open) {
        const auto participant = open.second.participants.find(proc);
        return participant != open.second.participants.end() && !participant->second.arrival.then;
    });
    if (round == series.rounds.end()) {
        uint64_t& latest = series.entered.try_emplace(proc, series.earlier_rounds).first->second;
        latest = arrival.round.value_or(latest + 1);
        round = series.rounds.try_emplace(latest).first;
    }
    if (round->second.released) {
        const std::string data = round->second.data;
        const uint64_t context_id = round->second.context_id;
        round->second.participants.erase(proc);
        if (round->second.participants.empty())
            series.rounds.erase(round);
        return finish(arrival, {CallStatus::done, data, context_id});
    }

    const uint64_t number = round->first;
    if (arrival.rank)
        exchange_.find(arrival.job)->wait_began();
    else if (!arrival.lists_own_waits)
        for (const auto& [job, ranks] : collective.procs)
            exchange_.find(job)->wait_began();
    Participant& participant = round->second.participants[proc];
    participant.arrival = std::move(arrival);
    if (participant.arrival.timeout)
        participant.deadline =
            deadline(exchange_.loop(), participant.arrival.timeout,
                     [this, &entry, number, proc] { time_out(entry, number, proc); });
    pass_on_if_all_in(entry, number);
}

void Collectives::pass_on_if_all_in(SeriesEntry& entry, uint64_t number) {
    auto& [collective, series] = entry;
    const auto found = series.rounds.find(number);
    if (found == series.rounds.end() || found->second.passed_on)
        return;
    Round& round = found->second;
    const auto is_in = [&](Proc proc) {
        return round.participants.contains(proc) || is_dead(proc);
    };
    const auto node = round.participants.find(whole_node);
    // Ranks tend to come in order, so the last is the likeliest to be missing.
    if (node != round.participants.end()
            ? node->second.arrival.lacks_a_rank
            : !std::all_of(series.local.rbegin(), series.local.rend(), is_in))
        return;

    round.passed_on = true;
    const JobId lowest_job = collective.procs.begin()->first;
    FenceStep step;
    step.id = collective.seen_from(lowest_job, number);
    for (auto& [proc, participant] : round.participants) {
        std::string part = std::exchange(participant.arrival.data, {});
        if (step.data.empty())
            step.data = std::move(part);
        else
            step.data += part;
    }
    relay_.enter(lowest_job, std::move(step));
}

void Collectives::time_out(SeriesEntry& entry, uint64_t number, Proc proc) {
    Series& series = entry.second;
    Round& round = series.rounds.at(number);
    Arrival& waiter = round.participants.at(proc).arrival;
    Arrival caller{.job = waiter.job, .then = std::exchange(waiter.then, nullptr)};
    if (!round.passed_on && series.entered.at(proc) == number) {
        --series.entered.at(proc);
        round.participants.erase(proc);
        if (round.participants.empty())
            series.rounds.erase(number);
    }
    finish(caller, {CallStatus::timed_out});
}

void Collectives::finish(Arrival& arrival, const CollectiveResult& result) {
    if (Namespace* nspace = exchange_.find(arrival.job); nspace && arrival.then)
        nspace->loop().guard([&] { std::exchange(arrival.then, nullptr)(result); });
}

bool Collectives::has_entered(Proc proc, const FenceId& fence) const {
    const Collective collective = Collective::of(proc.job, fence);
    const auto series = series_.find(collective);
    if (series == series_.end()) {
        const auto idle = rounds_of_idle_groups_.find(collective);
        return idle != rounds_of_idle_groups_.end() && idle->second >= fence.round;
    }
    if (series->second.earlier_rounds >= fence.round)
        return true;
    return std::ranges::any_of(std::array{proc, whole_node}, [&](Proc participant) {
        const auto entered = series->second.entered.find(participant);
        return entered != series->second.entered.end() && entered->second >= fence.round;
    });
}

void Collectives::list_waits(JobId job, std::vector<Wait>& waits) const {
    for (const auto& [collective, series] : series_) {
        if (series.rounds.empty() || !collective.procs.contains(job))
            continue;
        const std::string what = describe(exchange_, collective, job);
        for (const auto& [number, round] : series.rounds) {
            const FenceId id = collective.seen_from(job, number);
            for (const Proc proc : series.local) {
                auto participant = round.participants.find(whole_node);
                if (participant == round.participants.end())
                    participant = round.participants.find(proc);
                if (proc.job == job && participant != round.participants.end() &&
                    participant->second.arrival.then &&
                    !participant->second.arrival.lists_own_waits)
                    waits.push_back({proc.rank, what, id, participant->second.deadline != nullptr});
            }
        }
    }
}

void Collectives::fail_rounds(Series& series) {
    for (auto& [number, round] : std::exchange(series.rounds, {}))
        for (auto& [proc, participant] : round.participants)
            finish(participant.arrival, {CallStatus::unreachable});
}

void Collectives::ranks_failed() {
    relay_.reroute();
    std::vector<std::pair<Collective, uint64_t>> open;
    for (const auto& [collective, series] : series_)
        for (const auto& [number, round] : series.rounds)
            open.emplace_back(collective, number);
    for (const auto& [collective, number] : open) {
        const auto entry = series_.find(collective);
        if (entry == series_.end())
            continue;
        if (can_pass(collective.procs))
            pass_on_if_all_in(*entry, number);
        else
            fail_rounds(entry->second);
    }
}

void Collectives::remove_job(JobId job) {
    for (auto& [collective, series] : series_)
        if (collective.procs.contains(job))
            fail_rounds(series);
    std::erase_if(series_,
                  [&](const SeriesEntry& entry) { return entry.first.procs.contains(job); });
    std::erase_if(rounds_of_idle_groups_,
                  [&](const auto& idle) { return idle.first.procs.contains(job); });
    std::erase_if(connections_, [&](const ProcSet& procs) { return procs.contains(job); });
    relay_.forget(job);
}

void Collectives::receive(Vertex from, JobId job, FenceStep step) {
    if (!step.id.detail || knows_jobs(step.id.detail->others))
        relay_.receive(from, job, std::move(step));
}

const TreeShape::Position& Collectives::position() {
    return exchange_.position();
}

FenceRelay::Shells Collectives::shells_of(JobId job, const FenceId& id) {
    std::vector<Vertex> all;
    live_shells_.clear();
    for (const auto& [part, ranks] : id.participants(job)) {
        const Namespace& nspace = *exchange_.find(part);
        const std::vector<Vertex> shells = nspace.shells_of(ranks);
        all.insert(all.end(), shells.begin(), shells.end());
        const std::vector<Vertex> live = nspace.job().fault_tolerant && nspace.is_abandoned(ranks)
                                             ? nspace.shells_of(nspace.without_failed(ranks))
                                             : shells;
        live_shells_.insert(live_shells_.end(), live.begin(), live.end());
    }
    std::ranges::sort(live_shells_);
    return {live_shells_, std::ranges::min(all), std::ranges::max(all)};
}

void Collectives::multicast(const std::vector<Vertex>& neighbours, JobId job,
                            const EncodedMessage& message) {
    exchange_.host().multicast(neighbours, job, message);
}

void Collectives::on_request(JobId job, const FenceId& id) {
    exchange_.find(job)->on_relay_request(id);
}

std::string Collectives::on_complete(JobId job, const FenceId& id) {
    if (!id.detail)
        return {};
    if (id.detail->operation == Operation::group_construct) {
        const uint64_t context_id =
            uint64_t{exchange_.self()} << context_count_bits | ++contexts_assigned_;
        return {reinterpret_cast<const char*>(&context_id), sizeof context_id};
    }
    if (!id.spans_jobs() || id.detail->operation == Operation::group_destruct)
        return {};

    // Open MPI never calls PMIx_Disconnect. It fences the ranks that had connected.
    const ProcSet procs = id.participants(job);
    if (id.detail->operation == Operation::connect) {
        connections_.insert(procs);
        exchange_.find(job)->host().report(task_event::Connected{jobs_of(procs)});
    } else if (const auto connection = connections_.find(procs); connection != connections_.end()) {
        connections_.erase(connection);
        exchange_.find(job)->host().report(task_event::Disconnected{jobs_of(procs)});
    }
    return {};
}

void Collectives::release(JobId job, const FenceId& id, std::string_view data) {
    const auto entry = series_.find(Collective::of(job, id));
    if (entry == series_.end() || !entry->second.rounds.contains(id.round))
        return;
    auto& [collective, series] = *entry;
    uint64_t context_id = 0;
    if (collective.operation == Operation::group_construct && data.size() >= sizeof context_id) {
        std::memcpy(&context_id, data.data() + data.size() - sizeof context_id, sizeof context_id);
        data.remove_suffix(sizeof context_id);
    }
    if (collective.operation == Operation::connect ||
        collective.operation == Operation::group_construct)
        for (const auto& [own_job, ranks] : collective.procs)
            exchange_.find(own_job)->note_peers(collective.procs);

    Round& round = series.rounds.at(id.round);
    std::vector<Arrival> callers;
    for (auto participant = round.participants.begin(); participant != round.participants.end();) {
        if (participant->second.arrival.then) {
            callers.push_back(std::move(participant->second.arrival));
            participant = round.participants.erase(participant);
        } else {
            ++participant;
        }
    }
    if (round.participants.empty()) {
        series.rounds.erase(id.round);
    } else {
        round.released = true;
        round.data = data;
        round.context_id = context_id;
    }
    if (!collective.tag.empty() && series.rounds.empty())
        rounds_of_idle_groups_[std::move(series_.extract(entry).key())] = id.round;
    JobId last_job = 0;
    for (Arrival& caller : callers)
        finish(caller, {CallStatus::done, data, context_id,
                        std::exchange(last_job, caller.job) != caller.job});
}

} // namespace jobshell
