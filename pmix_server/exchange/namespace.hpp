#pragma once

#include "pmix_server/exchange/spawn.hpp"
#include "pmix_server/exchange/stall_watch.hpp"

#include <list>
#include <set>

namespace jobshell {

class Exchange;

// What a Namespace needs from the shell around it.
class NamespaceHost {
public:
    virtual void report(const TaskEvent& event) = 0;
    // Removes a file when the job ends. A directory is left alone.
    virtual void remove_at_end(const std::string& path) = 0;
    // Removes a directory and its contents when the job ends.
    virtual void remove_tree_at_end(const std::string& path) = 0;

    // The XML saves each rank from discovering the topology. It is slow to make, so ask only once a
    // task is known to run an MPI.
    virtual std::string topology_xml() = 0;

    // The rank's client has gone without Finalize, which is about to make other ranks fail.
    virtual void client_lost(Rank /*rank*/) {}

    // The running task and its descendants.
    virtual std::vector<pid_t> processes_of(Rank /*rank*/) { return {}; }

    // Has the root start a job for this rank. `then` is called once, from the loop, when its tasks
    // have started or cannot, unless this job is removed first.
    virtual void spawn(Rank /*parent*/, const SpawnRequest& /*request*/, const OnSpawned& then) {
        then({.error = "jobs cannot be spawned here"});
    }

protected:
    ~NamespaceHost() = default;
};

// One job on one shell, whatever protocol its tasks speak. It knows who has joined, finished, ended
// or failed, and who waits for what.
class Namespace {
public:
    enum class Presence : uint8_t { absent, joined, finalized };
    using OnNames = std::function<void(const names::Answer&)>;

    // Where the job has no tasks, `job.node` is no node's id and no front end is offered.
    Namespace(Exchange& exchange, EventLoop& loop, NamespaceHost& host, JobInfo job,
              WaitLimits limits);

    // Called by the shell.
    void offer(FrontEndKind kind, std::unique_ptr<FrontEnd> front_end);
    TaskContact prepare_task(Rank rank);
    void drain_task(Rank rank);
    // Calls back now, or once a front end's server has caught up. Use it with the rank to report a
    // drained task's exit. Use it with no rank for anything that must follow all exits or close().
    void when_settled(std::optional<Rank> rank, Callback then);
    void task_ended(Rank rank);
    void tasks_are_ending();
    void close();
    // Notes that a rank is stuck in this fence. A participant that exits without entering it is
    // then reported as ExitedWhileAwaited.
    void expect(const FenceId& fence);
    bool is_missing(Rank rank, const FenceId& fence) const;
    std::vector<Wait> waits();
    // These ranks have failed, and the job goes on. Call it on every shell that has the job. Waits
    // that need them fail, now and from now on; in a fault-tolerant job the survivors are told, and
    // collectives pass without them. What they committed stays readable unless the node is lost.
    void abandon(const RankSet& ranks, bool node_is_lost = false);

    // Called by front ends.
    Exchange& exchange() { return exchange_; }
    EventLoop& loop() { return loop_; }
    NamespaceHost& host() { return host_; }
    const JobInfo& job() const { return job_; }
    const RankSet& everyone() const { return everyone_; }
    const std::vector<Rank>& local_ranks() const { return local_ranks_; }
    Presence presence(Rank rank) const { return members_.at(rank).presence; }
    bool has_ended(Rank rank) const { return members_.at(rank).ended; }
    bool has_failed(Rank rank) const { return failed_.contains(rank); }
    bool is_abandoned(const RankSet& group) const { return failed_.overlaps(group); }
    // The jobs that ranks of this node have connected to, or made a group with.
    const std::set<JobId>& peers() const { return peers_; }
    void join(Rank rank, FrontEndKind kind);
    void finalize(Rank rank);
    void wait_began(Duration age = {}) { stalls_.wake(age); }
    // Delays when_settled() callbacks until settle(), which reports the first rank to fail first.
    void unsettle() { is_settled_ = false; }
    void settle(std::optional<Rank> lost = {});
    // As far as the Exchange's collectives know.
    bool has_entered(Rank rank, const FenceId& fence) const;

    // These call back once, perhaps before they return, unless this job is removed first.
    void spawn(Rank rank, const SpawnRequest& request, OnSpawned then);
    void ask_names(Rank rank, FrontEndKind kind, names::Request request, OnNames then);

    // The three ways to finish FrontEnd::serve_fetch().
    void answer(const Fetch& request, std::optional<std::string> data);
    // The owner has ended or failed without the value.
    void answer_for_ended(const Fetch& request);
    // The value may still come. The fetch is served again when its owner ends or fails, and at
    // retry_fetches(), unless the asker has given up by then.
    void hold(const Fetch& request) { held_fetches_[request.owner].push_back(request); }
    void retry_fetches(Rank owner);

    // Called by the Exchange.
    std::string title() const; // as another job's messages name it
    Vertex shell_of(Rank rank) const { return job_.vertices.at(job_.layout.node_of(rank)); }
    std::vector<Vertex> shells_of(const RankSet& ranks) const;
    RankSet without_failed(const RankSet& ranks) const;
    bool is_lost(Rank rank) const { return lost_.contains(rank); }
    void serve(const Fetch& request);
    void cancel(const FetchCancelled& request);
    void finish(const NameReply& reply);
    void deliver(const Notification& event);
    void on_relay_request(const FenceId& fence);
    void note_peers(const ProcSet& procs);
    void job_removed(const JobInfo& other);

private:
    struct Member {
        Presence presence = Presence::absent;
        bool ended = false;
        bool uses_names = false;
    };
    struct NameCall {
        Rank rank = 0;
        std::string wait;
        OnNames then;
    };

    void reply(const Fetch& request, CallStatus status, std::string data = {});
    void cancel_calls_of(Rank rank);
    void announce_deaths(const JobInfo& job, const RankSet& ranks);
    void watch_for_early_exits(const FenceId& fence);
    void report_if_exited_early(Rank rank, const FenceId& fence);
    std::vector<Wait> start_up_waits() const;

    Exchange& exchange_;
    EventLoop& loop_;
    NamespaceHost& host_;
    JobInfo job_;
    RankSet everyone_;
    std::vector<Rank> local_ranks_;
    std::map<Rank, Member> members_;
    std::set<FrontEndKind> used_;
    std::map<FenceId, uint64_t> expected_; // each collective's latest expected round
    RankSet failed_;
    RankSet lost_;
    std::set<JobId> peers_;
    std::map<Rank, std::vector<Fetch>> held_fetches_; // by owner
    std::map<uint64_t, NameCall> name_calls_;         // by ticket
    std::map<uint64_t, Wait> spawns_;
    uint64_t last_ticket_ = 0;
    bool is_settled_ = true;
    std::list<std::pair<std::optional<Rank>, Callback>> until_settled_;
    StallWatch stalls_;
    std::map<FrontEndKind, std::unique_ptr<FrontEnd>> front_ends_;
};

} // namespace jobshell
