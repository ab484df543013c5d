#pragma once

#include "pmix_server/exchange/collectives.hpp"
#include "pmix_server/exchange/fetches.hpp"
#include "pmix_server/exchange/name_server.hpp"
#include "pmix_server/exchange/namespace.hpp"

namespace jobshell {

// What the Exchange needs from the shell around it.
class ExchangeHost {
public:
    // Delivers the job id and message to the neighbour's Exchange::receive(). Messages to one
    // neighbour keep their order.
    virtual void send(Vertex neighbour, JobId job, const PeerMessage& message) = 0;
    // Like send(), for a large message. All links share one copy of it.
    virtual void multicast(const std::vector<Vertex>& neighbours, JobId job,
                           const EncodedMessage& message);
    // This node's address. Without one, every fence goes through the shells.
    virtual std::optional<NodeAddress> address() { return std::nullopt; }

    // Only on the root. Adds both jobs on every shell of the tree, and then calls back.
    virtual void register_on_all_shells(JobId first, JobId second, Callback then) = 0;

    // Executes a program of jobshell's private directory, with `socket` as its descriptor 3. It may
    // live as long as the shell.
    virtual void start_helper(const std::string& name, Fd socket,
                              std::function<void(int status, int signal)> on_exit);
    // Made at the first call, and removed with the shell.
    virtual std::string shell_directory() { return "/tmp"; }

protected:
    ~ExchangeHost() = default;
};

// One shell's namespaces, and the services that they share. It lives as long as the shell.
//
// A job is added on the shells that run its tasks and on the shells between those and the root. A
// spawned job and its parent are added on each other's shells before the child starts. No task
// starts before all of its job's shells have added the job.
class Exchange {
public:
    // On the root, `shape` may gain leaves.
    Exchange(EventLoop& loop, ExchangeHost& host, const TreeShape& shape, Vertex self);

    // Called by the shell. `scope` is the job's own scope of the loop; it and `host` outlast the
    // namespace. Do not remove a job from within one of the Exchange's calls.
    Namespace& add_job(EventLoop& scope, NamespaceHost& host, JobInfo job, WaitLimits limits);
    void remove_job(JobId job);
    void receive(Vertex from, JobId job, PeerMessage message);

    // Called by front ends.
    EventLoop& loop() { return loop_; }
    ExchangeHost& host() { return host_; }
    Vertex self() const { return self_; }
    Namespace* find(JobId job);
    Namespace* find(std::string_view name_space);
    Collectives& collectives() { return collectives_; }
    Fetches& fetches() { return fetches_; }
    // Leads to FrontEnd::notify() on the targets' nodes.
    void notify(JobId sender, Notification event) { receive(self_, sender, std::move(event)); }
    // For a server that must know every job on this shell. `added` is called at once for the
    // current jobs, and later from add_job(). `removed` is called after a job's pending calls have
    // failed. Calling this again replaces the callbacks.
    using OnJob = std::function<void(const JobInfo&)>;
    void watch_jobs(OnJob added, OnJob removed);

    const TreeShape::Position& position();

private:
    void route(Vertex from, Namespace& nspace, PeerMessage message);
    void spread(Vertex from, JobId job, const PeerMessage& message);

    EventLoop& loop_;
    ExchangeHost& host_;
    const TreeShape& shape_;
    Vertex self_;
    TreeShape::Position position_;
    Collectives collectives_{*this};
    Fetches fetches_{*this};
    NameServer name_server_{*this};
    OnJob on_added_;
    OnJob on_removed_;
    std::map<JobId, Namespace> namespaces_;
};

} // namespace jobshell
