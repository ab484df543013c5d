#pragma once

#include "pmix_server/exchange/namespace.hpp"

namespace jobshell {

// What the Exchange needs from the shell around it.
class ExchangeHost {
public:
    // The neighbour's Exchange gets both in receive().
    virtual void send(Vertex neighbour, JobId job, const PeerMessage& message) = 0;

    // Only on the root. Has both jobs added on every shell of the tree, and then calls back.
    virtual void introduce(JobId first, JobId second, Callback then) = 0;

protected:
    ~ExchangeHost() = default;
};

// One shell's namespaces, and what they share. It lives as long as the shell.
//
// A job is added on the shells that run its tasks and on those between them and the root. A spawned
// job and its parent are introduced before the child starts. No task of a job starts before all of
// its shells have added it.
class Exchange {
public:
    // On the root, `shape` may gain leaves.
    Exchange(EventLoop& loop, ExchangeHost& host, const TreeShape& shape, Vertex self);

    // `scope` is the job's own scope of the loop. It and `host` outlast the namespace.
    Namespace& add_job(EventLoop& scope, NamespaceHost& host, JobInfo job, WaitLimits limits);
    void remove_job(JobId job);
    void receive(Vertex from, JobId job, PeerMessage message);

    EventLoop& loop() { return loop_; }
    ExchangeHost& host() { return host_; }

private:
    EventLoop& loop_;
    ExchangeHost& host_;
    const TreeShape& shape_;
    Vertex self_;
    std::map<JobId, Namespace> namespaces_;
};

} // namespace jobshell
