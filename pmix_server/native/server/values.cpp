#include "pmix_server/native/server/values.hpp"

#include "pmix_server/exchange/pmix_calls.hpp"

#include <algorithm>

namespace jobshell::native {
namespace {

using Effort = request::Get::Effort;

constexpr Duration brief_wait{2000}; // as long as OpenPMIx's

// The end of a rank's log, as it crosses the network.
struct LogTail {
    Proc owner;
    uint64_t after = 0;
    uint64_t length = 0;
    std::vector<Entry> entries;
    static auto fields(auto& self) {
        return std::tie(self.owner, self.after, self.length, self.entries);
    }
};

} // namespace

Values::Values(Namespace& nspace, SharedMemory& memory)
    : nspace_(nspace), memory_(memory), store_(memory), collected_lengths_(memory.local_size()),
      shared_lengths_(memory.local_size()), other_jobs_(nspace.exchange()) {
    const JobInfo& job = nspace.job();
    store_.append(job.size(), own_log_, {job_info_key, wire::encode(job)});
}

void Values::share_topology() {
    if (!std::exchange(has_topology_, true))
        store_.append(nspace_.job().size(), own_log_,
                      {topology_key, nspace_.host().topology_xml()});
}

Slot& Values::slot_of(Rank rank) const {
    return memory_.slot(nspace_.job().layout.local_rank_of(rank));
}

void Values::export_log(Rank owner, const Store::Log& log, uint64_t known, Audience readers,
                        wire::Writer& writer) {
    LogTail tail;
    tail.entries = store_.tail(owner, log, known);
    if (tail.entries.empty())
        return;
    tail.owner = {nspace_.job().id, owner};
    tail.after = known;
    tail.length = log.length;
    for (Entry& entry : tail.entries)
        if ((entry.audience & readers) == 0)
            entry.value = {};
    writer.put(tail);
}

std::string Values::collect(Rank rank, const ProcSet& readers) {
    const JobInfo& job = nspace_.job();
    const RankSet& group = readers.at(job.id);
    const size_t here = std::ranges::count_if(nspace_.local_ranks(),
                                              [&](Rank local) { return group.contains(local); });
    wire::Writer writer;
    if (readers.size() > 1 || here < group.size())
        export_log(rank, Store::Log::read(slot_of(rank)),
                   readers.size() > 1 ? 0 : shared_lengths_[job.layout.local_rank_of(rank)],
                   other_nodes, writer);
    return std::move(writer.bytes);
}

std::string Values::collect_all() {
    wire::Writer writer;
    for (uint32_t local = 0; local < memory_.local_size(); ++local) {
        const Store::Log log = Store::Log::read(memory_.slot(local));
        export_log(nspace_.local_ranks()[local], log, shared_lengths_[local], other_nodes, writer);
        collected_lengths_[local] = log.length;
    }
    return std::move(writer.bytes);
}

void Values::import(std::string_view data) {
    for (wire::Reader reader(data); !reader.rest().empty();) {
        const auto tail = reader.take<LogTail>();
        if (tail.owner.job != nspace_.job().id) {
            for (const Entry& entry : tail.entries)
                other_jobs_.keep(tail.owner, entry);
        } else if (!nspace_.job().is_local(tail.owner.rank)) {
            RemoteLog& remote = remote_logs_[tail.owner.rank];
            for (const Entry& entry : tail.entries)
                store_.append(tail.owner.rank, remote.log, entry);
            if (tail.after <= remote.known)
                remote.known = std::max(remote.known, tail.length);
        }
    }
}

void Values::get(const Caller& caller, const request::Get& request) {
    const Proc owner{request.other_job.value_or(nspace_.job().id), request.owner};
    const bool of_other_job = owner.job != nspace_.job().id;
    // A rank of this node is as quick to ask as the cache is.
    const bool only_cache =
        request.effort == Effort::this_node_only && !other_jobs_.is_on_this_node(owner);
    if (of_other_job && request.effort != Effort::refresh &&
        (only_cache || other_jobs_.find(owner, request.key).exists))
        return reply_for_other_job(caller, owner, request.key);

    FetchCall call{nspace_.job().id, caller.rank, owner.job};
    call.request.front_end = FrontEndKind::native;
    call.request.owner = owner.rank;
    call.request.key = request.key;
    call.request.known = of_other_job ? 0 : remote_logs_[owner.rank].known;
    call.request.waits = request.effort == Effort::wait || request.effort == Effort::wait_briefly;
    call.timeout = request.effort == Effort::wait_briefly ? brief_wait : request.timeout;
    call.then = [this, caller, owner, request](CallStatus status, const std::string& data) {
        if (status == CallStatus::timed_out && request.effort == Effort::wait_briefly) {
            request::Get last_look = request; // the owner's node may only be slow
            last_look.effort = Effort::refresh;
            return get(caller, last_look);
        }
        import(data);
        if (owner.job != nspace_.job().id &&
            (status == CallStatus::done || status == CallStatus::not_found))
            reply_for_other_job(caller, owner, request.key);
        else
            caller.reply(pmix_status_of(status));
    };
    // The job's own ranks on this node are read in place, so nothing need be sent of them.
    if (!of_other_job && nspace_.job().is_local(owner.rank))
        call.request.known = UINT64_MAX;
    nspace_.exchange().fetches().fetch(std::move(call));
}

void Values::reply_for_other_job(const Caller& caller, Proc owner, const std::string& key) {
    const Store::Found found = other_jobs_.find(owner, key);
    if (found.value)
        caller.reply(PMIX_SUCCESS, std::string(*found.value));
    else
        caller.reply(found.exists ? PMIX_ERR_EXISTS_OUTSIDE_SCOPE : PMIX_ERR_NOT_FOUND);
}

void Values::serve_fetch(const Fetch& request) {
    // The rank publishes its log and then reads this flag, so one of us sees the other.
    Slot& slot = slot_of(request.owner);
    slot.watched = 1;
    const Store::Log log = Store::Log::read(slot);
    if (!request.waits || store_.log_has(request.owner, log, request.key)) {
        wire::Writer writer;
        export_log(request.owner, log, request.known,
                   request.asker == nspace_.exchange().self() ? same_node : other_nodes, writer);
        nspace_.answer(request, std::move(writer.bytes));
    } else if (nspace_.has_ended(request.owner) || nspace_.has_failed(request.owner)) {
        nspace_.answer_for_ended(request);
    } else {
        nspace_.hold(request);
    }
}

} // namespace jobshell::native
