#include "pmix_server/native/server/values.hpp"

#include "pmix_server/exchange/pmix_calls.hpp"
#include "pmix_server/native/shared/log_tail.hpp"

#include <algorithm>

namespace jobshell::native {
namespace {

using Effort = request::Get::Effort;

constexpr Duration brief_wait{2000}; // the same as OpenPMIx's

} // namespace

Values::Values(Namespace& nspace, SharedMemory& memory)
    : nspace_(nspace), memory_(memory), store_(memory), other_jobs_(nspace.exchange()) {
    share(job_info_key, wire::encode(nspace.job()));
}

void Values::share(std::string_view key, std::string_view value) {
    store_.append(nspace_.job().size(), own_log_, {key, value});
}

void Values::share_topology() {
    if (!std::exchange(has_topology_, true))
        share(topology_key, nspace_.host().topology_xml());
}

Slot& Values::slot_of(Rank rank) const {
    return memory_.slot(nspace_.job().layout.local_rank_of(rank));
}

std::string Values::collect(Rank rank, const ProcSet& readers) {
    const JobInfo& job = nspace_.job();
    const RankSet& group = readers.at(job.id);
    const size_t here = std::ranges::count_if(nspace_.local_ranks(),
                                              [&](Rank local) { return group.contains(local); });
    wire::Writer writer;
    if (readers.size() > 1 || here < group.size())
        write_log_tail(store_, {job.id, rank}, Store::Log::read(slot_of(rank)),
                       readers.size() > 1 ? 0 : shared_length(slot_of(rank)), other_nodes, writer);
    return std::move(writer.bytes);
}

std::string Values::collect_node(uint64_t round) {
    return native::collect_node(store_, memory_, nspace_.job(), round).value();
}

void Values::import(std::string_view data) {
    for (wire::Reader reader(data); !reader.rest().empty();) {
        const auto tail = reader.take<LogTail>();
        if (tail.owner.job != nspace_.job().id) {
            for (const StoreEntry& entry : tail.entries)
                other_jobs_.keep(tail.owner, entry);
        } else if (tail.owner.rank < nspace_.job().size() &&
                   !nspace_.job().is_local(tail.owner.rank)) {
            for (const StoreEntry& entry : tail.entries)
                store_.import(tail.owner.rank, entry);
            if (uint64_t& known = known_lengths_[tail.owner.rank]; tail.after <= known)
                known = std::max(known, tail.length);
        }
    }
}

void Values::get(const PendingCall& caller, const request::Get& request) {
    const Proc owner{request.other_job.value_or(nspace_.job().id), request.owner};
    const bool of_other_job = owner.job != nspace_.job().id;
    // Asking a rank of this node is as quick as reading the cache.
    const bool only_cache =
        request.effort == Effort::this_node_only && !other_jobs_.is_on_this_node(owner);
    if (of_other_job && request.effort != Effort::refresh &&
        (only_cache || other_jobs_.find(owner, request.key).exists))
        return reply_for_other_job(caller, owner, request.key);

    FetchCall call{nspace_.job().id, caller.rank, owner.job};
    call.request.front_end = FrontEndKind::native;
    call.request.owner = owner.rank;
    call.request.key = request.key;
    call.request.known = of_other_job ? 0 : known_lengths_[owner.rank];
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
    // Values of the job's own local ranks are read in shared memory, so none need be sent.
    if (!of_other_job && nspace_.job().is_local(owner.rank))
        call.request.known = UINT64_MAX;
    nspace_.exchange().fetches().fetch(std::move(call));
}

void Values::reply_for_other_job(const PendingCall& caller, Proc owner, const std::string& key) {
    const Store::Found found = other_jobs_.find(owner, key);
    if (found.value)
        caller.reply(PMIX_SUCCESS, std::string(*found.value));
    else
        caller.reply(found.exists ? PMIX_ERR_EXISTS_OUTSIDE_SCOPE : PMIX_ERR_NOT_FOUND);
}

void Values::serve_fetch(const Fetch& request) {
    // The rank publishes its log and then reads this flag, while we do the reverse. So at least one
    // side sees the other's write.
    Slot& slot = slot_of(request.owner);
    slot.watched = 1;
    const Store::Log log = Store::Log::read(slot);
    if (!request.waits || store_.log_has(request.owner, log, request.key)) {
        wire::Writer writer;
        write_log_tail(store_, {nspace_.job().id, request.owner}, log, request.known,
                       request.asker == nspace_.exchange().self() ? same_node : other_nodes,
                       writer);
        nspace_.answer(request, std::move(writer.bytes));
    } else if (nspace_.has_ended(request.owner) || nspace_.has_failed(request.owner)) {
        nspace_.answer_for_ended(request);
    } else {
        nspace_.hold(request);
    }
}

} // namespace jobshell::native
