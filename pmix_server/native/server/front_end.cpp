#include "pmix_server/native/front_end.hpp"

#include "pmix_server/exchange/pmix_calls.hpp"
#include "pmix_server/exchange/reserved_keys.hpp"
#include "pmix_server/native/server/event_queues.hpp"
#include "pmix_server/native/server/relayed_rounds.hpp"

#include <algorithm>
#include <list>

namespace jobshell::native {
namespace {

using Notice = request::Notice::Of;

Fd bound_socket(const std::string& name) {
    Fd socket = local_socket::bind_to(name);
    checked(socket.get(), "cannot make a socket");
    return socket;
}

Barrier::Pace pace_for(const JobInfo& job) {
    // Across nodes the shells need CPU time too, which spinning ranks would take from them.
    if (job.hosts.size() > 1)
        return job.layout.count_on(job.node) > 2 && !job.oversubscribed ? Barrier::Pace::yield
                                                                        : Barrier::Pace::sleep;
    return job.oversubscribed ? Barrier::Pace::yield : Barrier::Pace::spin;
}

class NativeFrontEnd final : public FrontEnd {
public:
    explicit NativeFrontEnd(Namespace& nspace)
        : nspace_(nspace),
          memory_(SharedMemory::create(nspace.local_ranks().size(), nspace.job().size())),
          values_(nspace, memory_), events_(nspace), socket_name_("jobshell-" + random_hex(24)),
          listener_(nspace.loop(), bound_socket(socket_name_),
                    [this](Fd socket) { accept(std::move(socket)); }),
          sweeper_(nspace.loop(), [this] {
              connections_.remove_if([](const Connection& old) { return !old.stream->open(); });
          }) {
        if (nspace.job().hosts.size() > 1 && !nspace.job().fault_tolerant)
            relayed_rounds_.emplace(nspace, memory_, values_);
    }

    void prepare_task(Rank rank, TaskContact& contact) override {
        const std::string& name_space = nspace_.job().name_space;
        contact.variables.insert({{socket_variable, socket_name_},
                                  {namespace_variable, name_space},
                                  {"PMIX_NAMESPACE", name_space},
                                  {"PMIX_RANK", std::to_string(rank)}});
    }

    void drain_task(Rank rank) override {
        if (const auto stream = attached_[rank].lock())
            stream->read_now();
    }

    bool has_entered(Rank rank, const FenceId& fence) const override {
        return is_in_shared_memory(fence.group, fence.detail)
                   ? memory_.slot(nspace_.job().layout.local_rank_of(rank)).entered_round >=
                         fence.round
                   : nspace_.has_entered(rank, fence);
    }

    std::vector<Wait> waits() override { return fence_waits(nspace_, memory_); }
    void fail_abandoned_waits() override {
        Barrier(memory_).abandon();
        if (relayed_rounds_)
            relayed_rounds_->wake_leader();
    }

    void on_relay_request(uint64_t round) override {
        if (relayed_rounds_)
            relayed_rounds_->on_request(round);
    }

    // The task may have been the last to arrive, and have ended before it could wake the shell.
    void task_ended(Rank /*rank*/) override {
        if (relayed_rounds_)
            relayed_rounds_->enter_due_rounds();
    }

    void serve_fetch(const Fetch& request) override { values_.serve_fetch(request); }
    void job_removed(const JobInfo& job) override { values_.other_jobs().job_removed(job); }

    void notify(const std::vector<Rank>& ranks, const Notification& event) override {
        events_.deliver(ranks, wire::decode<PmixEvent>(event.event));
    }

    void ranks_died(const JobInfo& job, const RankSet& ranks) override {
        for (const Rank rank : ranks.list())
            events_.deliver(
                nspace_.local_ranks(),
                {PMIX_ERR_PROC_TERM_WO_SYNC, job.name_space, rank, {}, Proc{job.id, rank}});
    }

private:
    struct Connection {
        std::shared_ptr<Stream> stream;
        std::optional<Rank> rank;
    };

    void accept(Fd socket) {
        std::vector<int> descriptors{memory_.fd()};
        if (relayed_rounds_)
            std::ranges::copy(relayed_rounds_->descriptors(), std::back_inserter(descriptors));
        const Welcome welcome{.local_size = memory_.local_size(),
                              .job_size = nspace_.job().size(),
                              .pace = static_cast<uint32_t>(pace_for(nspace_.job())),
                              .descriptors = static_cast<uint32_t>(descriptors.size())};
        if (!local_socket::peer_is_same_user(socket.get()) ||
            !local_socket::send_descriptors(
                socket.get(), {reinterpret_cast<const char*>(&welcome), sizeof welcome},
                descriptors))
            return;
        Connection& connection = connections_.emplace_back();
        connection.stream = std::make_shared<Stream>(
            nspace_.loop(), std::move(socket),
            [this, &connection](std::string_view bytes) { return read_frame(connection, bytes); },
            [this] { sweeper_.start({}); });
        connection.stream->read_now();
    }

    size_t read_frame(Connection& connection, std::string_view bytes) {
        try {
            if (connection.stream->unsent() > max_frame_size)
                throw wire::Malformed();
            const auto body = first_frame(bytes, max_frame_size);
            if (body)
                dispatch(connection, wire::decode<ClientRequest>(*body));
            return body ? frame_header_size + body->size() : 0;
        } catch (const wire::Malformed&) {
            connection.stream->close();
            sweeper_.start({});
            if (connection.rank)
                nspace_.host().report(task_event::ProtocolError{
                    *connection.rank, "sent a malformed message on its PMIx socket"});
            return 0;
        }
    }

    void dispatch(Connection& connection, const ClientRequest& request) {
        const auto* attach = std::get_if<request::Attach>(&request.body);
        if ((attach != nullptr) == connection.rank.has_value())
            throw wire::Malformed();
        const PendingCall caller{attach != nullptr ? attach->rank : *connection.rank, request.id,
                                 connection.stream};
        std::visit([&](const auto& body) { serve(caller, body); }, request.body);
        if (attached_[caller.rank].lock() == connection.stream)
            connection.rank = caller.rank;
    }

    void serve(const PendingCall& caller, const request::Attach& /*request*/) {
        const JobInfo& job = nspace_.job();
        if (caller.rank >= job.size() || !job.is_local(caller.rank))
            throw wire::Malformed();
        drain_task(caller.rank); // the rank's previous process may have exited unnoticed
        if (const auto earlier = attached_[caller.rank].lock(); earlier && earlier->open())
            return caller.reply(PMIX_ERR_INIT);
        attached_[caller.rank] = caller.connection;
        make_process_dir(job, caller.rank);
        nspace_.join(caller.rank, FrontEndKind::native);
        caller.reply(PMIX_SUCCESS);
    }

    void serve(const PendingCall& caller, const request::Notice& notice) {
        switch (notice.what) {
        case Notice::listens:
            return events_.listen(caller);
        case Notice::finalize:
            events_.stop_listening(caller.rank);
            return nspace_.finalize(caller.rank);
        case Notice::watched_commit:
            return nspace_.retry_fetches(caller.rank);
        case Notice::long_fence:
            return nspace_.wait_began(long_wait);
        case Notice::wants_topology:
            values_.share_topology();
            return caller.reply(PMIX_SUCCESS);
        case Notice::damage:
            throw Damaged();
        }
        throw wire::Malformed();
    }

    // Fault-tolerant jobs do not use the shared counter, which cannot tell whether a dead rank had
    // arrived.
    bool is_in_shared_memory(const RankSet& group,
                             const std::optional<FenceId::Detail>& detail) const {
        return !detail && group == nspace_.everyone() && !nspace_.job().fault_tolerant;
    }

    // A job may have ended since the client heard of it.
    bool are_running(const ProcSet& procs) const {
        return std::ranges::all_of(procs, [&](const auto& part) {
            const Namespace* other = nspace_.exchange().find(part.first);
            if (other != nullptr && !part.second.valid_for(other->job().size()))
                throw wire::Malformed();
            return other != nullptr;
        });
    }

    void serve(const PendingCall& caller, const request::Fence& fence) {
        const JobId job = nspace_.job().id;
        FenceId id{FrontEndKind::native, fence.group};
        id.detail = fence.detail;
        const Collective collective = Collective::of(job, id);
        if (!fence.group.contains(caller.rank) || is_in_shared_memory(id.group, id.detail))
            throw wire::Malformed();
        if (!are_running(collective.procs))
            return caller.reply(PMIX_ERR_UNREACH);

        Arrival arrival{.job = job, .rank = caller.rank, .timeout = fence.timeout};
        if (fence.collect)
            arrival.data = values_.collect(caller.rank, collective.procs);
        arrival.then = [this, caller](const CollectiveResult& result) {
            if (result.is_first)
                values_.import(result.data);
            caller.reply(pmix_status_of(result.status), wire::encode(result.context_id));
        };
        nspace_.exchange().collectives().enter(collective, std::move(arrival));
    }

    void serve(const PendingCall& caller, const request::Get& get) {
        if ((!get.other_job && get.owner >= nspace_.job().size()) || get.key.size() > max_key_size)
            throw wire::Malformed();
        values_.get(caller, get);
    }

    void serve(const PendingCall& caller, const request::Describe& request) {
        if (const auto description = values_.other_jobs().describe(request))
            caller.reply(PMIX_SUCCESS, wire::encode(*description));
        else
            caller.reply(PMIX_ERR_NOT_FOUND);
    }

    void serve(const PendingCall& caller, const request::Spawn& spawn) {
        nspace_.spawn(caller.rank, spawn.job, [caller](const SpawnResult& result) {
            caller.reply(result.error.empty() ? PMIX_SUCCESS : PMIX_ERR_JOB_FAILED_TO_LAUNCH,
                         result.name_space);
        });
    }

    void serve(const PendingCall& caller, const request::Names& request) {
        nspace_.ask_names(
            caller.rank, FrontEndKind::native, request.call, [caller](const names::Answer& answer) {
                caller.reply(pmix_status_of(answer.status), wire::encode(answer.found));
            });
    }

    void serve(const PendingCall& caller, const request::Notify& request) {
        if (!are_running(request.listed))
            return caller.reply(PMIX_ERR_UNREACH);
        events_.raise(caller.rank, request);
        caller.reply(PMIX_SUCCESS);
    }

    // There is no reply: the caller waits to be killed with the rest of the job.
    void serve(const PendingCall& caller, const request::Abort& abort) {
        nspace_.host().report(task_event::Aborted{caller.rank, abort.code, abort.message});
    }

    void serve(const PendingCall& caller, const request::RemoveAtEnd& removal) {
        for (const std::string& path : removal.files)
            nspace_.host().remove_at_end(path);
        for (const std::string& path : removal.trees)
            nspace_.host().remove_tree_at_end(path);
        caller.reply(PMIX_SUCCESS);
    }

    void serve(const PendingCall& caller, const request::Refused& refusal) {
        nspace_.host().report(task_event::Refused{caller.rank, refusal.call});
        caller.reply(PMIX_SUCCESS);
    }

    Namespace& nspace_;
    SharedMemory memory_;
    Values values_;
    EventQueues events_;
    std::optional<RelayedRounds> relayed_rounds_;
    std::string socket_name_;
    Listener listener_;
    std::list<Connection> connections_;
    std::map<Rank, std::weak_ptr<Stream>> attached_;
    Timer sweeper_;
};

} // namespace

std::unique_ptr<FrontEnd> make_front_end(Namespace& nspace) {
    return std::make_unique<NativeFrontEnd>(nspace);
}

} // namespace jobshell::native
