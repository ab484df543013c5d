#pragma once

#include "pmix_server/exchange/fence_relay.hpp"
#include "pmix_server/exchange/job_info.hpp"
#include "pmix_server/exchange/spawn.hpp"
#include "pmix_server/exchange/stall_watch.hpp"

#include <set>

namespace jobshell {

// What a Namespace needs from the shell around it.
class NamespaceHost {
public:
    virtual void send(Vertex neighbour, const PeerMessage& message) = 0;
    virtual void report(const TaskEvent& event) = 0;
    virtual void remove_at_end(const std::string& path) = 0;

    // It spares each rank the discovery, but is slow, so ask only once an MPI has shown itself.
    virtual std::string topology_xml() = 0;

    // The rank's client has gone without Finalize, and other ranks are about to fail of that.
    virtual void client_lost(Rank /*rank*/) {}

    // Has the root start a job for this rank. `then` is called once, from the loop, when its tasks
    // have started or cannot, unless this job is removed first.
    virtual void spawn(Rank /*parent*/, const SpawnRequest& /*request*/, const OnSpawned& then) {
        then({.error = "jobs cannot be spawned here"});
    }

protected:
    ~NamespaceHost() = default;
};

// Where one shell's tasks meet each other and those of other nodes, whatever protocol they speak.
// It knows who has joined, finished or ended, and who waits for whom.
class Namespace {
public:
    enum class Presence : uint8_t { absent, joined, finalized };

    // On a root that runs no tasks, `job.node` is no node's id and no front end is offered.
    Namespace(EventLoop& loop, NamespaceHost& host, JobInfo job, const TreeShape& shape,
              Vertex self, WaitLimits limits);

    // For the shell.
    void offer(FrontEndKind kind, std::unique_ptr<FrontEnd> front_end);
    TaskContact prepare_task(Rank rank);
    void drain_task(Rank rank);
    void task_ended(Rank rank);
    void tasks_are_ending();
    void close();
    void receive(Vertex from, PeerMessage message);
    // Someone is stuck in this fence, so a participant that ends without entering has deserted.
    void expect(const FenceId& fence);
    bool is_missing(Rank rank, const FenceId& fence) const;
    std::vector<Wait> waits();
    // Waits that need one of these ranks fail, now and from now on.
    void abandon(const RankSet& ranks);

    // For front ends.
    EventLoop& loop() { return loop_; }
    NamespaceHost& host() { return host_; }
    const JobInfo& job() const { return job_; }
    const RankSet& everyone() const { return everyone_; }
    const std::vector<Rank>& local_ranks() const { return local_ranks_; }
    Presence presence(Rank rank) const { return members_.at(rank).presence; }
    bool has_ended(Rank rank) const { return members_.at(rank).ended; }
    bool is_abandoned(const RankSet& group) const;
    void join(Rank rank, FrontEndKind kind);
    void finalize(Rank rank) { members_.at(rank).presence = Presence::finalized; }
    void enter_fence(FenceStep step) { relay_.enter(std::move(step)); }
    void fetch(Fetch request);
    void answer(const Fetch& request, std::optional<std::string> data);
    // Gives up on a fetch whose owner has ended without the value.
    void answer_for_ended(const Fetch& request);
    void wait_began(Duration age = {}) { stalls_.wake(age); }

private:
    struct Member {
        Presence presence = Presence::absent;
        bool ended = false;
    };

    FrontEnd& front_end(FrontEndKind kind) const;
    std::vector<Wait> start_up_waits() const;
    void report_if_deserted(Rank rank, const FenceId& fence);

    EventLoop& loop_;
    NamespaceHost& host_;
    JobInfo job_;
    TreeShape shape_;
    TreeShape::Position position_;
    RankSet everyone_;
    std::vector<Rank> local_ranks_;
    std::map<Rank, Member> members_;
    std::set<FrontEndKind> used_;
    std::map<RankSet, FenceId> expected_; // the latest for each group
    std::vector<RankSet> abandoned_;
    FenceRelay relay_;
    StallWatch stalls_;
    std::map<FrontEndKind, std::unique_ptr<FrontEnd>> front_ends_;
};

} // namespace jobshell
