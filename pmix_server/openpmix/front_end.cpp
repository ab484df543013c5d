#include "pmix_server/openpmix/front_end.hpp"

#include "pmix_server/openpmix/lender.hpp"

#include <netinet/in.h>
#include <pmix_common.h>

#include <algorithm>

namespace jobshell::openpmix {
namespace {

using Presence = Namespace::Presence;

bool has_loopback() {
    const Fd socket(
        checked(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "cannot make a socket"));
    const sockaddr_in address{AF_INET, 1, {htonl(INADDR_LOOPBACK)}};
    return connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

// The library serves whatever stays within the node, and calls up only for the rest: a fence once
// all of the node's participants are in, and a Get on behalf of whichever ranks asked.
class OpenPmixFrontEnd final : public FrontEnd {
public:
    OpenPmixFrontEnd(Namespace& nspace, const std::string& library_path, void* topology)
        : nspace_(nspace),
          server_(
              nspace, library_path, topology,
              [this](const Up& message) {
                  std::visit([this](const auto& news) { this->hear(news); }, message);
              },
              [this] { crashed(); }) {}

    void prepare_task(Rank rank, TaskContact& contact) override {
        contact.variables["PMIX_RANK"] = std::to_string(rank);
        contact.variables.insert(server_.variables().begin(), server_.variables().end());
    }

    void drain_task(Rank rank) override {
        server_.drain();
        if (nspace_.presence(rank) == Presence::joined && !knows_first_loss_) {
            server_.flush(); // it may have failed because another was lost first
            knows_first_loss_ = true;
        }
    }

    void tasks_are_ending() override { server_.send(down::Request::fall_silent); }

    void close() override {
        if (std::exchange(has_clients_, false))
            server_.stop();
    }

    void task_ended(Rank rank) override { lender_.task_ended(rank); }

    void release_fence(const FenceStep& step) override {
        finish(fences_, step.id, PMIX_SUCCESS, step.data);
    }

    bool has_entered(Rank rank, const FenceId& fence) const override {
        if (const auto pending = fences_.find(fence); pending != fences_.end())
            return !pending->second.call.lost_a_client || !nspace_.has_ended(rank);
        const auto rounds = rounds_.find(fence.group);
        if (rounds != rounds_.end() && rounds->second >= fence.round)
            return true;
        // Any of the node's ranks may be the late one, but those that have not connected surely
        // are.
        const auto is_absent = [&](Rank local) {
            return fence.group.contains(local) && nspace_.presence(local) == Presence::absent;
        };
        return !is_absent(rank) && std::ranges::any_of(nspace_.local_ranks(), is_absent);
    }

    std::vector<Wait> waits() override {
        std::vector<Wait> all;
        for (const auto& [id, fence] : fences_)
            for (const Rank rank : nspace_.local_ranks())
                if (id.group.contains(rank))
                    all.push_back({rank, "a fence", id, fence.deadline != nullptr});
        return all;
    }

    void fail_abandoned_waits() override {
        for (auto next = fences_.begin(); next != fences_.end();)
            if (const FenceId id = (next++)->first; nspace_.is_abandoned(id.group))
                finish(fences_, id, PMIX_ERR_UNREACH);
        for (auto next = gets_.begin(); next != gets_.end();)
            if (const auto& [ticket, get] = *next++;
                nspace_.is_abandoned(RankSet::range(get.call.owner, 1)))
                finish(gets_, uint64_t{ticket}, PMIX_ERR_UNREACH);
    }

    void serve_fetch(const Fetch& request) override { lender_.serve(request); }

    void finish_fetch(const Fetched& answer) override {
        finish(gets_, answer.ticket, answer.data ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND,
               answer.data.value_or(""));
    }

private:
    template <class Call>
    struct Pending {
        Call call;
        std::unique_ptr<Timer> deadline;
    };

    template <class Key, class Call>
    void finish(std::map<Key, Pending<Call>>& calls, const Key& key, pmix_status_t status,
                std::string data = {}) {
        if (const auto pending = calls.extract(key))
            server_.send(down::Complete{pending.mapped().call.completion, status, std::move(data)});
    }

    template <class Key, class Call>
    void begin(std::map<Key, Pending<Call>>& calls, const Key& key, const Call& call) {
        calls[key] = {call, deadline(nspace_.loop(), call.timeout, [this, &calls, key] {
                          finish(calls, key, PMIX_ERR_TIMEOUT);
                      })};
    }

    // The death of its clients is what makes it crash, so they are reported first.
    void crashed() {
        if (!has_clients_)
            return;
        for (const Rank rank : nspace_.local_ranks())
            nspace_.host().client_lost(rank);
        throw Error("the OpenPMIx server has crashed");
    }

    void hear(const up::Client& client) {
        has_clients_ = true;
        if (client.has == up::Client::Has::connected)
            nspace_.join(client.rank, FrontEndKind::openpmix);
        else if (client.has == up::Client::Has::finalized)
            nspace_.finalize(client.rank);
        else if (!std::exchange(knows_first_loss_, true))
            nspace_.host().client_lost(client.rank);
    }

    void hear(const TaskEvent& event) { nspace_.host().report(event); }
    void hear(up::Data answer) { lender_.take_data(answer.number, std::move(answer.data)); }
    static void hear(const up::Failed& failure) { throw Error(failure.message); }
    static void hear(const up::Started& /*is for the ServerProcess*/) {}
    static void hear(const up::Flushed& /*likewise*/) {}

    // The library stops counting a client that it has lost. Such a fence is held, so that it
    // cannot seem to have passed, and the stall then names the rank.
    void hear(const up::Fence& call) {
        const FenceId id{FrontEndKind::openpmix, call.group, ++rounds_[call.group]};
        up::Fence kept{call.group, "", call.lost_a_client, call.timeout, call.completion};
        for (const Rank rank : nspace_.local_ranks())
            kept.lost_a_client |= nspace_.has_ended(rank) && call.group.contains(rank);
        begin(fences_, id, kept);
        nspace_.wait_began();
        if (nspace_.is_abandoned(call.group))
            finish(fences_, id, PMIX_ERR_UNREACH);
        else if (!kept.lost_a_client)
            nspace_.enter_fence({id, call.data});
    }

    void hear(const up::Get& call) {
        begin(gets_, ++tickets_, call);
        nspace_.fetch({.front_end = FrontEndKind::openpmix,
                       .ticket = tickets_,
                       .owner = call.owner,
                       .key = call.key,
                       .timed = call.timeout.has_value()});
        fail_abandoned_waits();
    }

    Namespace& nspace_;
    std::map<RankSet, uint64_t> rounds_;
    std::map<FenceId, Pending<up::Fence>> fences_;
    std::map<uint64_t, Pending<up::Get>> gets_;
    uint64_t tickets_ = 0;
    bool has_clients_ = false;
    bool knows_first_loss_ = false;
    ServerProcess server_;
    Lender lender_{nspace_, server_};
};

} // namespace

std::unique_ptr<FrontEnd> make_front_end(Namespace& nspace, const std::string& library_path,
                                         void* hwloc_topology) {
    if (!has_loopback())
        throw NoLoopback();
    return std::make_unique<OpenPmixFrontEnd>(nspace, library_path, hwloc_topology);
}

} // namespace jobshell::openpmix
