#include "pmix_server/native/front_end.hpp"

#include "pmix_server/exchange/reserved_keys.hpp"
#include "pmix_server/native/server/job_fence.hpp"
#include "pmix_server/native/server/subset_fences.hpp"

#include <list>

namespace jobshell::native {
namespace {

using Notice = request::Notice::Of;

Fd bound_socket(const std::string& name) {
    Fd socket(checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "cannot make a socket"));
    const SocketAddress address(name);
    checked(bind(socket.get(), address.get(), address.size), "cannot bind a socket");
    return socket;
}

Barrier::Pace pace_for(const JobInfo& job) {
    if (job.hosts.size() > 1)
        return job.layout.count_on(job.node) > 2 ? Barrier::Pace::yield : Barrier::Pace::sleep;
    return job.oversubscribed ? Barrier::Pace::yield : Barrier::Pace::spin;
}

class NativeFrontEnd final : public FrontEnd {
public:
    explicit NativeFrontEnd(Namespace& nspace)
        : nspace_(nspace),
          memory_(SharedMemory::create(nspace.local_ranks().size(), nspace.job().size())),
          values_(nspace, memory_), subset_fences_(nspace, values_),
          job_fence_(nspace, memory_, values_, [this] { job_fence_.pass_on_arrival(); }),
          socket_name_("jobshell-" + random_hex(24)),
          listener_(nspace.loop(), bound_socket(socket_name_),
                    [this](Fd socket) { accept(std::move(socket)); }),
          sweeper_(nspace.loop(), [this] {
              connections_.remove_if([](const Connection& old) { return !old.stream->open(); });
          }) {}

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

    void task_ended(Rank rank) override { values_.retry_fetches(rank); }

    void release_fence(const FenceStep& step) override {
        values_.import(step.data);
        if (step.id.group == nspace_.everyone())
            job_fence_.release();
        else
            subset_fences_.release(step.id);
    }

    bool has_entered(Rank rank, const FenceId& fence) const override {
        return fence.group == nspace_.everyone() ? job_fence_.has_entered(rank, fence.round)
                                                 : subset_fences_.has_entered(rank, fence);
    }

    std::vector<Wait> waits() override {
        std::vector<Wait> all;
        job_fence_.list_waits(all);
        subset_fences_.list_waits(all);
        values_.list_waits(all);
        return all;
    }

    void fail_abandoned_waits() override {
        job_fence_.abandon();
        subset_fences_.fail_abandoned();
        values_.fail_abandoned_gets();
    }

    void serve_fetch(const Fetch& request) override { values_.serve_fetch(request); }
    void finish_fetch(const Fetched& answer) override { values_.finish_fetch(answer); }

private:
    struct Connection {
        std::shared_ptr<Stream> stream;
        std::optional<Rank> rank;
    };

    void accept(Fd socket) {
        const Welcome welcome{.local_size = memory_.local_size(),
                              .job_size = nspace_.job().size(),
                              .pace = static_cast<uint32_t>(pace_for(nspace_.job()))};
        if (!peer_is_same_user(socket.get()) ||
            !send_welcome(socket.get(), welcome, memory_.fd(), job_fence_.bell()))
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
                dispatch(connection, wire::decode<Request>(*body));
            return body ? frame_header_size + body->size() : 0;
        } catch (const wire::Malformed&) {
            connection.stream->close();
            sweeper_.start({});
            if (connection.rank)
                nspace_.host().report(task_event::Misbehaved{
                    *connection.rank, "sent a malformed message on its PMIx socket"});
            return 0;
        }
    }

    void dispatch(Connection& connection, const Request& request) {
        const auto* attach = std::get_if<request::Attach>(&request.body);
        if ((attach != nullptr) == connection.rank.has_value())
            throw wire::Malformed();
        const Caller caller{attach != nullptr ? attach->rank : *connection.rank, request.id,
                            connection.stream};
        std::visit([&](const auto& body) { serve(caller, body); }, request.body);
        if (attached_[caller.rank].lock() == connection.stream)
            connection.rank = caller.rank;
    }

    void serve(const Caller& caller, const request::Attach& /*request*/) {
        const JobInfo& job = nspace_.job();
        if (caller.rank >= job.size() || !job.is_local(caller.rank))
            throw wire::Malformed();
        drain_task(caller.rank); // its last process may have gone without our having heard yet
        if (const auto earlier = attached_[caller.rank].lock(); earlier && earlier->open())
            return caller.reply(PMIX_ERR_INIT);
        attached_[caller.rank] = caller.connection;
        make_process_dir(job, caller.rank);
        nspace_.join(caller.rank, FrontEndKind::native);
        caller.reply(PMIX_SUCCESS);
    }

    void serve(const Caller& caller, const request::Notice& notice) {
        switch (notice.what) {
        case Notice::finalize:
            return nspace_.finalize(caller.rank);
        case Notice::watched_commit:
            return values_.retry_fetches(caller.rank);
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

    void serve(const Caller& caller, const request::Fence& fence) {
        if (!fence.group.valid_for(nspace_.job().size()) || !fence.group.contains(caller.rank) ||
            fence.group == nspace_.everyone())
            throw wire::Malformed();
        subset_fences_.enter(caller, fence);
    }

    void serve(const Caller& caller, const request::Get& get) {
        if (get.owner >= nspace_.job().size() || get.key.size() > max_key_size)
            throw wire::Malformed();
        values_.get(caller, get);
    }

    // There is no reply: the caller waits to be ended with the rest.
    void serve(const Caller& caller, const request::Abort& abort) {
        nspace_.host().report(task_event::Aborted{caller.rank, abort.code, abort.message});
    }

    void serve(const Caller& caller, const request::RemoveAtEnd& removal) {
        for (const std::string& path : removal.files)
            nspace_.host().remove_at_end(path);
        for (const std::string& path : removal.trees)
            nspace_.host().remove_tree_at_end(path);
        caller.reply(PMIX_SUCCESS);
    }

    void serve(const Caller& caller, const request::Refused& refusal) {
        nspace_.host().report(task_event::Refused{caller.rank, refusal.call});
        caller.reply(PMIX_SUCCESS);
    }

    Namespace& nspace_;
    SharedMemory memory_;
    Values values_;
    SubsetFences subset_fences_;
    JobFence job_fence_;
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
