#include "pmix_server/openpmix/front_end.hpp"

#include "pmix_server/exchange/pmix_calls.hpp"
#include "pmix_server/loopback.hpp"
#include "pmix_server/openpmix/fetch_service.hpp"
#include "pmix_server/orphan_segments.hpp"
#include "support/wire.hpp"

#include <fmt/core.h>
#include <pmix_version.h>

#include <algorithm>

namespace jobshell::openpmix {
namespace {

using Presence = Namespace::Presence;

// What PMIx_server_setup_fork would give, for a server that does not exist yet.
Environment client_variables(const JobInfo& job, const LoopbackPort& port) {
    Environment variables;
    for (const std::string generation : {"2", "21", "3", "4", "41"})
        variables["PMIX_SERVER_URI" + generation] =
            fmt::format("{}.0;tcp4://{}", server_name_space, port.address());
    variables["PMIX_NAMESPACE"] = job.name_space;
    variables["PMIX_HOSTNAME"] = job.hosts.at(job.node);
    variables["PMIX_SERVER_TMPDIR"] = variables["PMIX_SYSTEM_TMPDIR"] = job.tmp_dir;
    variables["PMIX_SECURITY_MODE"] = "native";
    variables["PMIX_GDS_MODULE"] = "hash";
    variables["PMIX_BFROP_BUFFER_TYPE"] = "PMIX_BFROP_BUFFER_NON_DESC";
    variables["PMIX_VERSION"] = std::to_string(PMIX_VERSION_MAJOR) + "." +
                                std::to_string(PMIX_VERSION_MINOR) + "." +
                                std::to_string(PMIX_VERSION_RELEASE);
    return variables;
}

// OpenPMIx serves all requests that stay within the node, and makes upcalls only for the rest.
// Until a client connects, this front end is only an open port.
class OpenPmixFrontEnd final : public FrontEnd, private ServerHost::Clients {
public:
    OpenPmixFrontEnd(Namespace& nspace, std::shared_ptr<ServerHost> host, LoopbackPort port)
        : nspace_(nspace), host_(std::move(host)), port_(std::move(port)),
          variables_(client_variables(nspace.job(), port_)),
          first_call_(nspace.loop(), port_.socket.get(), Watch::For::reading,
                      [this] { start_serving(); }),
          fetches_(nspace, *host_),
          flush_over_(std::make_shared<Timer>(nspace.loop(), [this] { nspace_.settle(); })) {
        first_call_.start();
    }
    ~OpenPmixFrontEnd() override { host_->forget(job_); }
    OpenPmixFrontEnd(const OpenPmixFrontEnd&) = delete;
    OpenPmixFrontEnd& operator=(const OpenPmixFrontEnd&) = delete;

    void prepare_task(Rank rank, TaskContact& contact) override {
        contact.variables["PMIX_RANK"] = std::to_string(rank);
        contact.variables.insert(variables_.begin(), variables_.end());
    }

    void drain_task(Rank rank) override {
        if (first_call_.active())
            return;
        host_->drain();
        // The task may have failed because another client, or the server, was lost first.
        if (nspace_.presence(rank) == Presence::joined && !knows_first_loss_ &&
            !std::exchange(has_flushed_, true))
            await_flush();
    }

    void task_ended(Rank rank) override { fetches_.task_ended(rank); }
    void tasks_are_ending() override { host_->mute(job_); }

    void close() override {
        first_call_.stop();
        if (host_->close(job_))
            await_flush();
        segments_.remove();
    }

    bool has_entered(Rank rank, const FenceId& fence) const override {
        if (nspace_.has_entered(rank, fence))
            return !nspace_.has_ended(rank) || !host_->lacks_a_rank(Collective::of(job_, fence));
        // Any of the node's ranks may be late, but ranks that have not connected surely are.
        const auto is_absent = [&](Rank local) {
            return fence.group.contains(local) && nspace_.presence(local) == Presence::absent;
        };
        return !is_absent(rank) && std::ranges::any_of(nspace_.local_ranks(), is_absent);
    }

    void serve_fetch(const Fetch& request) override { fetches_.serve(request); }

    // The library keeps an event for clients that connect later.
    void ranks_died(const JobInfo& job, const RankSet& ranks) override {
        for (const Rank rank : ranks.list()) {
            down::Notify& death = unsent_deaths_.emplace_back();
            death.name_space = nspace_.job().name_space;
            death.dead = {job.name_space, rank};
        }
        if (!first_call_.active())
            send_deaths();
    }

private:
    void start_serving() {
        first_call_.stop();
        host_->serve(nspace_, *this, port_.socket.get());
        send_deaths();
    }

    void await_flush() {
        nspace_.unsettle();
        flush_over_->start(longest_flush);
        host_->flush(flush_over_);
    }

    void send_deaths() {
        for (const down::Notify& death : std::exchange(unsent_deaths_, {}))
            host_->send(death);
    }

    // The server crashes when its clients die, so report the clients first.
    void server_ended(const ServerProcess::End& end) override {
        port_.socket.close();
        knows_first_loss_ = true;
        if (end.is_crash) {
            nspace_.settle();
            for (const Rank rank : nspace_.local_ranks())
                nspace_.host().client_lost(rank);
        }
        throw Error(end.message);
    }

    void on_message(up::OfClient message) override {
        std::visit([&](auto& payload) { this->on_message(message.client.rank, payload); },
                   message.payload);
    }

    void on_message(Rank rank, up::Presence presence) {
        if (presence == up::Presence::connected) {
            nspace_.join(rank, FrontEndKind::openpmix);
            nspace_.retry_fetches(rank);
        } else if (presence == up::Presence::finalized) {
            nspace_.finalize(rank);
        } else if (!std::exchange(knows_first_loss_, true)) {
            nspace_.settle(rank);
        }
    }

    void on_message(Rank /*rank*/, const TaskEvent& event) { nspace_.host().report(event); }
    void on_message(Rank /*rank*/, up::Data& answer) { fetches_.take_data(std::move(answer)); }

    void on_message(Rank rank, const up::Spawn& call) {
        nspace_.spawn(rank, call.request,
                      [reply = host_->reply_to(call.ticket)](const SpawnResult& result) {
                          reply(result.error.empty() ? PMIX_SUCCESS : PMIX_ERR_JOB_FAILED_TO_LAUNCH,
                                result.name_space);
                      });
    }

    void on_message(Rank rank, up::Names& call) {
        nspace_.ask_names(rank, FrontEndKind::openpmix, std::move(call.request),
                          [reply = host_->reply_to(call.ticket)](const names::Answer& answer) {
                              reply(pmix_status_of(answer.status), wire::encode(answer.found));
                          });
    }

    Namespace& nspace_;
    const JobId job_ = nspace_.job().id;
    std::shared_ptr<ServerHost> host_;
    LoopbackPort port_;
    Environment variables_;
    Watch first_call_;
    FetchService fetches_;
    OrphanSegments segments_{nspace_};
    std::vector<down::Notify> unsent_deaths_;
    std::shared_ptr<Timer> flush_over_;
    bool has_flushed_ = false;
    bool knows_first_loss_ = false;
};

} // namespace

std::shared_ptr<ServerHost> make_server_host(Exchange& exchange, std::string library_path) {
    return std::make_shared<ServerHost>(exchange, std::move(library_path));
}

bool is_stuck(const ServerHost& host) {
    return host.is_stuck();
}

std::unique_ptr<FrontEnd> make_front_end(Namespace& nspace, std::shared_ptr<ServerHost> host) {
    std::optional<LoopbackPort> port = open_loopback_port();
    if (!port)
        return nullptr;
    return std::make_unique<OpenPmixFrontEnd>(nspace, std::move(host), std::move(*port));
}

} // namespace jobshell::openpmix
