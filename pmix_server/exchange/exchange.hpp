#pragma once

#include "pmix_server/exchange/collectives.hpp"
#include "pmix_server/exchange/fetches.hpp"
#include "pmix_server/exchange/name_server.hpp"
#include "pmix_server/exchange/namespace.hpp"

namespace jobshell {

// What the Exchange needs from the shell around it.
class ExchangeHost {
public:
    // The neighbour's Exchange gets both in receive(). Messages to one neighbour keep their order.
    virtual void send(Vertex neighbour, JobId job, const PeerMessage& message) = 0;
    // The same for a message that may be large, so that the links need no copies of it.
    virtual void multicast(const std::vector<Vertex>& neighbours, JobId job,
                           const EncodedMessage& message);

    // Only on the root. Has both jobs added on every shell of the tree, and then calls back.
    virtual void introduce(JobId first, JobId second, Callback then) = 0;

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
// A job is added on the shells that run its tasks and on those between them and the root. A spawned
// job and its parent are introduced before the child starts. No task of a job starts before all of
// its shells have added it.
class Exchange {
public:
    // On the root, `shape` may gain leaves.
    Exchange(EventLoop& loop, ExchangeHost& host, const TreeShape& shape, Vertex self);

    // For the shell. `scope` is the job's own scope of the loop; it and `host` outlast the
    // namespace. Do not remove a job from within one of the Exchange's calls.
    Namespace& add_job(EventLoop& scope, NamespaceHost& host, JobInfo job, WaitLimits limits);
    void remove_job(JobId job);
    void receive(Vertex from, JobId job, PeerMessage message);

    // For front ends.
    EventLoop& loop() { return loop_; }
    ExchangeHost& host() { return host_; }
    Vertex self() const { return self_; }
    Namespace* find(JobId job);
    Namespace* find(std::string_view name_space);
    Collectives& collectives() { return collectives_; }
    Fetches& fetches() { return fetches_; }
    // Ends in FrontEnd::notify() on the targets' nodes.
    void notify(JobId sender, Notification event) { receive(self_, sender, std::move(event)); }
    // For a server that must know every job on this shell. `added` is called at once for those that
    // are here, and later from add_job(); `removed` once a job's calls have been failed. A later
    // call replaces the earlier.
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
