#include "pmix_server/openpmix/server_host.hpp"

#include "pmix_server/exchange/pmix_calls.hpp"
#include "support/overloaded.hpp"

namespace jobshell::openpmix {

void ServerHost::serve(Namespace& nspace, Clients& clients, int port) {
    if (!server_)
        start(nspace);
    served_[nspace.job().id] = &clients;
    server_->hand_over_port(nspace.job().name_space, port);
}

// The library miscounts a collective that names a job that it has not been told of, so it gets
// every job of the shell, even those with no task here.
void ServerHost::start(Namespace& first) {
    const auto dispatch = [this](Up message) {
        std::visit(Overloaded{[](const up::Failed&) {}, [](const up::Flushed&) {},
                              [this](up::Collective& call) { on_message(std::move(call)); },
                              [this](const up::Get& call) { on_message(call); },
                              [this](up::OfClient& payload) { on_message(std::move(payload)); }},
                   message);
    };
    auto server = std::make_shared<ServerProcess>(
        exchange_, dispatch, [this](const ServerProcess::End& end) { server_ended(end); });
    down::Start settings;
    settings.library = library_;
    settings.host = first.job().hosts.at(first.job().node);
    settings.directory = exchange_.host().shell_directory();
    settings.topology_xml = first.host().topology_xml();
    server->start(settings);
    server_ = std::move(server);
    exchange_.watch_jobs(
        [self = weak_from_this()](const JobInfo& job) {
            if (const auto host = self.lock())
                host->add_job(job);
        },
        [self = weak_from_this()](const JobInfo& job) {
            if (const auto host = self.lock())
                host->remove_job(job.id);
        });
}

void ServerHost::add_job(const JobInfo& job) {
    if (server_ && registered_.emplace(job.id, job.name_space).second)
        send(down::AddJob{job});
}

void ServerHost::remove_job(JobId job) {
    served_.erase(job);
    closed_.erase(job);
    std::erase_if(incomplete_, [=](const Collective& held) { return held.procs.contains(job); });
    if (const auto entry = registered_.extract(job)) {
        send(down::RemoveJob{entry.mapped()});
        flush(); // to find out whether the removal hangs
    }
}

// The library removes a job's registered files along with the job, and the shell may end next.
bool ServerHost::close(JobId job) {
    if (muting_.erase(job) > 0 && muting_.empty())
        send(down::ServerCommand::unmute);
    if (served_.erase(job) == 0)
        return false;
    closed_.insert(job);
    if (served_.empty())
        for (const JobId ended : std::exchange(closed_, {}))
            remove_job(ended);
    return true;
}

void ServerHost::mute(JobId job) {
    if (served_.contains(job) && muting_.insert(job).second)
        send(down::ServerCommand::mute);
}

void ServerHost::send(const Down& message) {
    if (server_)
        server_->send(message);
}

void ServerHost::drain() {
    if (const auto server = server_)
        server->drain();
}

void ServerHost::flush(const std::weak_ptr<Timer>& done) {
    if (server_)
        server_->flush(done);
    else if (const auto timer = done.lock())
        timer->start({});
}

ServerHost::Reply ServerHost::reply_to(Ticket ticket) const {
    return [asker = std::weak_ptr(server_), ticket](int status, std::string data) {
        if (const auto server = asker.lock())
            server->send(down::Complete{ticket, status, std::move(data)});
    };
}

// The library stops counting a client that it has lost. Hold a collective that lacks such a client,
// so that it cannot seem to pass. The stall report then names the rank.
void ServerHost::on_message(up::Collective call) {
    std::vector<pmix_proc_t> listed;
    listed.reserve(call.procs.size());
    for (const NamedProc& proc : call.procs)
        listed.push_back(make_proc(proc.name_space, proc.rank));
    const std::optional<ProcSet> procs = procs_named(listed, [this](const char* name) {
        const Namespace* nspace = exchange_.find(name);
        return nspace != nullptr ? &nspace->job() : nullptr;
    });
    const Reply reply = reply_to(call.ticket);
    if (!procs || procs->empty())
        return reply(PMIX_ERR_BAD_PARAM, {});

    Arrival arrival{.job = procs->begin()->first, .timeout = call.timeout};
    arrival.data = std::move(call.data);
    arrival.then = [reply](const CollectiveResult& result) {
        reply(pmix_status_of(result.status), std::string(result.data));
    };
    for (const auto& [job, ranks] : *procs) {
        const Namespace& nspace = *exchange_.find(job);
        for (const Rank rank : nspace.local_ranks())
            if (ranks.contains(rank) && !nspace.job().fault_tolerant)
                arrival.lacks_a_rank |= call.lost_a_client || nspace.has_ended(rank);
    }
    const Collective collective{FrontEndKind::openpmix, call.operation, *procs};
    if (arrival.lacks_a_rank)
        incomplete_.insert(collective);
    exchange_.find(arrival.job)->loop().guard([&] {
        exchange_.collectives().enter(collective, std::move(arrival));
    });
}

// The library does not say who asks, so the call is made in the name of the owner's job.
void ServerHost::on_message(const up::Get& call) {
    const Reply reply = reply_to(call.ticket);
    const Namespace* owners = exchange_.find(call.owner.name_space);
    if (owners == nullptr)
        return reply(PMIX_ERR_NOT_FOUND, {});
    FetchCall fetch{.job = owners->job().id, .owner_job = owners->job().id};
    fetch.request.front_end = FrontEndKind::openpmix;
    fetch.request.owner = call.owner.rank;
    fetch.request.key = call.key;
    fetch.timeout = call.timeout;
    fetch.then = [reply](CallStatus status, std::string data) {
        reply(pmix_status_of(status), std::move(data));
    };
    exchange_.fetches().fetch(std::move(fetch));
}

void ServerHost::on_message(up::OfClient message) {
    Namespace* nspace = exchange_.find(message.client.name_space);
    const Rank rank = message.client.rank;
    if (nspace == nullptr || rank >= nspace->job().size() || !nspace->job().is_local(rank))
        return;
    if (const auto clients = served_.find(nspace->job().id); clients != served_.end())
        nspace->loop().guard([&] { clients->second->on_message(std::move(message)); });
}

// The next client to call gets a new server.
void ServerHost::server_ended(const ServerProcess::End& end) {
    server_.reset();
    registered_.clear();
    closed_.clear();
    muting_.clear();
    for (const auto& entry : std::exchange(served_, {}))
        if (Namespace* nspace = exchange_.find(entry.first))
            nspace->loop().guard([&] { entry.second->server_ended(end); });
}

} // namespace jobshell::openpmix
