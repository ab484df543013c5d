#include "pmix_server/native/server/values.hpp"

#include <fmt/core.h>
#include <pmix_common.h>

namespace jobshell::native {
namespace {

// The end of a rank's log, as it crosses the network.
struct LogTail {
    Rank owner = 0;
    uint64_t skipped = 0;
    std::vector<Entry> entries;
    static auto fields(auto& self) { return std::tie(self.owner, self.skipped, self.entries); }
};

} // namespace

Values::Values(Namespace& nspace, SharedMemory& memory)
    : nspace_(nspace), memory_(memory), store_(memory), collected_lengths_(memory.local_size()),
      shared_lengths_(memory.local_size()) {
    const JobInfo& job = nspace.job();
    own_log_ = store_.append(job.size(), 0, {job_info_key, wire::encode(job)});
}

void Values::share_topology() {
    if (!std::exchange(has_topology_, true))
        store_.append(nspace_.job().size(), own_log_,
                      {topology_key, nspace_.host().topology_xml()});
}

Slot& Values::slot_of(Rank rank) const {
    return memory_.slot(nspace_.job().layout.local_rank_of(rank));
}

uint64_t Values::export_log(Rank owner, uint64_t skipped, wire::Writer& writer) {
    Store::Tail tail = store_.tail(slot_of(owner).last_record.load(), skipped);
    for (Entry& entry : tail.entries)
        if ((entry.audience & other_nodes) == 0)
            entry.value = {};
    if (!tail.entries.empty())
        writer.put(LogTail{owner, skipped, std::move(tail.entries)});
    return tail.log_length;
}

std::string Values::collect(const RankSet& group) {
    const bool whole_job = group == nspace_.everyone();
    wire::Writer writer;
    for (size_t local = 0; local < shared_lengths_.size(); ++local) {
        const Rank rank = nspace_.local_ranks()[local];
        if (!group.contains(rank))
            continue;
        const uint64_t length = export_log(rank, shared_lengths_[local], writer);
        if (whole_job)
            collected_lengths_[local] = length;
    }
    return std::move(writer.bytes);
}

void Values::import(std::string_view data) {
    for (wire::Reader reader(data); !reader.rest().empty();) {
        const auto tail = reader.take<LogTail>();
        if (nspace_.job().is_local(tail.owner))
            continue;
        RemoteLog& log = remote_logs_[tail.owner];
        uint64_t position = tail.skipped;
        for (const Entry& entry : tail.entries) {
            if (position++ == log.length) {
                log.last_record = store_.append(tail.owner, log.last_record, entry);
                ++log.length;
            }
        }
    }
}

void Values::get(const Caller& caller, const request::Get& request) {
    const uint64_t ticket = ++last_ticket_;
    gets_[ticket] = {caller, request, deadline(nspace_.loop(), request.timeout, [this, ticket] {
                         close_get(ticket, PMIX_ERR_TIMEOUT);
                     })};
    nspace_.wait_began();
    nspace_.fetch({.front_end = FrontEndKind::native,
                   .ticket = ticket,
                   .owner = request.owner,
                   .key = request.key,
                   .known = remote_logs_[request.owner].length,
                   .timed = request.timeout.has_value()});
    if (nspace_.is_abandoned(RankSet::range(request.owner, 1)))
        fail_abandoned_gets();
}

void Values::close_get(uint64_t ticket, int status) {
    if (const auto get = gets_.extract(ticket))
        get.mapped().caller.reply(status);
}

void Values::finish_fetch(const Fetched& answer) {
    if (answer.data)
        import(*answer.data);
    close_get(answer.ticket, answer.data ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND);
}

void Values::fail_abandoned_gets() {
    std::erase_if(gets_, [&](const auto& entry) {
        const OpenGet& get = entry.second;
        const bool abandoned = nspace_.is_abandoned(RankSet::range(get.request.owner, 1));
        if (abandoned)
            get.caller.reply(PMIX_ERR_UNREACH);
        return abandoned;
    });
}

void Values::list_waits(std::vector<Wait>& waits) {
    std::erase_if(gets_, [](const auto& entry) { return !entry.second.caller.is_connected(); });
    for (const auto& [ticket, get] : gets_)
        waits.push_back({get.caller.rank,
                         fmt::format("a Get of \"{}\" from rank {}", printable(get.request.key),
                                     get.request.owner),
                         std::nullopt, get.deadline != nullptr});
}

void Values::serve_fetch(const Fetch& request) {
    // The rank publishes its log and then reads this flag, so one of us sees the other.
    slot_of(request.owner).watched = 1;
    const uint64_t log = slot_of(request.owner).last_record.load();
    if (store_.log_has(request.owner, log, request.key)) {
        wire::Writer writer;
        if (request.asker != nspace_.exchange().self())
            export_log(request.owner, request.known, writer);
        nspace_.answer(request, std::move(writer.bytes));
    } else if (nspace_.has_ended(request.owner)) {
        nspace_.answer_for_ended(request);
    } else {
        early_fetches_[request.owner].push_back(request);
    }
}

void Values::retry_fetches(Rank owner) {
    if (const auto waiting = early_fetches_.extract(owner))
        for (const Fetch& request : waiting.mapped())
            serve_fetch(request);
}

} // namespace jobshell::native
