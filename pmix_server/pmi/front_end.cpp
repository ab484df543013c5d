#include "pmix_server/pmi/front_end.hpp"

#include "pmix_server/loopback.hpp"
#include "pmix_server/orphan_segments.hpp"
#include "pmix_server/pmi/connection.hpp"
#include "pmix_server/pmi/segments.hpp"

#include <filesystem>

namespace jobshell::pmi {
namespace {

// Empty if the kernel has no user namespaces.
std::string own_user_namespace() {
    std::error_code absent;
    return std::filesystem::read_symlink("/proc/self/ns/user", absent);
}

class PmiFrontEnd final : public FrontEnd {
public:
    PmiFrontEnd(Namespace& nspace, bool offers_topology_file)
        : nspace_(nspace), service_(nspace, offers_topology_file) {
        if (std::optional<LoopbackPort> port = open_loopback_port()) {
            address_ = port->address();
            listener_.emplace(nspace.loop(), std::move(port->socket),
                              [this](Fd socket) { take_call(std::move(socket)); });
        }
    }

    void prepare_task(Rank rank, TaskContact& contact) override {
        auto [ours, theirs] = make_socket_pair();
        contact.inherited = std::move(theirs);
        inherited_[rank] =
            std::make_shared<Connection>(service_, rank_clients_, std::move(ours), rank);

        const JobInfo& job = nspace_.job();
        Environment& variables = contact.variables;
        variables["PMI_FD"] = std::to_string(TaskContact::inherited_number);
        variables["PMI_RANK"] = std::to_string(rank);
        variables["PMI_SIZE"] = std::to_string(job.size());
        variables["MPI_LOCALRANKID"] = std::to_string(job.layout.local_rank_of(rank));
        variables["MPI_LOCALNRANKS"] = std::to_string(nspace_.local_ranks().size());
        if (listener_) {
            variables["PMI_PORT"] = address_;
            variables["PMI_ID"] = std::to_string(rank);
        }
        if (nspace_.local_ranks().size() > 1) // for preload/containers.c
            variables["JOBSHELL_USER_NAMESPACE"] = user_namespace_;
        if (!job.parent_name_space.empty())
            variables["PMI_SPAWNED"] = "1";
    }

    void drain_task(Rank rank) override {
        if (const auto inherited = inherited_.find(rank); inherited != inherited_.end())
            inherited->second->read_now();
        for (const std::shared_ptr<Connection>& caller : callers_)
            if (caller->belongs_to(rank))
                caller->read_now();
    }

    // The MPI program may run under a wrapper.
    void tasks_are_ending() override {
        for (const Rank rank : nspace_.local_ranks())
            if (rank_clients_.contains(rank) &&
                nspace_.presence(rank) == Namespace::Presence::joined)
                for (const pid_t pid : nspace_.host().processes_of(rank))
                    for (const std::string& path : segments_in(mappings_of(pid)))
                        nspace_.host().remove_at_end(path);
    }

    void close() override { segments_.remove(); }

    bool has_entered(Rank rank, const FenceId& fence) const override {
        return nspace_.has_entered(rank, fence);
    }
    std::vector<Wait> waits() override { return service_.waits(); }
    void fail_abandoned_waits() override { service_.fail_abandoned_waits(); }

private:
    // The PMI protocol does not authenticate the client.
    void take_call(Fd socket) {
        if (peer_user(socket.get()) != PeerUser::same)
            return;
        send_without_delay(socket.get());
        std::erase_if(callers_, [](const auto& caller) { return !caller->is_open(); });
        callers_.push_back(
            std::make_shared<Connection>(service_, rank_clients_, std::move(socket), std::nullopt));
    }

    Namespace& nspace_;
    Service service_;
    OrphanSegments segments_{nspace_};
    Connection::RankClients rank_clients_;
    std::map<Rank, std::shared_ptr<Connection>> inherited_;
    std::vector<std::shared_ptr<Connection>> callers_;
    std::string address_;
    std::string user_namespace_ = own_user_namespace();
    std::optional<Listener> listener_;
};

} // namespace

std::unique_ptr<FrontEnd> make_front_end(Namespace& nspace, bool offers_topology_file) {
    return std::make_unique<PmiFrontEnd>(nspace, offers_topology_file);
}

} // namespace jobshell::pmi
