#pragma once

#include "pmix_server/exchange/fence_relay.hpp"
#include "pmix_server/exchange/front_end.hpp"
#include "support/event_loop.hpp"

#include <set>

namespace jobshell {

class Exchange;

// Identifies a collective. Each participant's nth call with the same Collective is its round n.
struct Collective {
    FrontEndKind front_end{};
    Operation operation = Operation::fence;
    ProcSet procs;
    std::string tag{}; // a group's name

    static Collective of(JobId job, const FenceId& id);
    FenceId seen_from(JobId job, uint64_t round) const;

    bool operator<(const Collective& other) const {
        return std::tie(front_end, operation, procs, tag) <
               std::tie(other.front_end, other.operation, other.procs, other.tag);
    }
};

struct CollectiveResult {
    CallStatus status{};
    std::string_view data{}; // everyone's contributions end to end, in any order
    uint64_t context_id = 0; // of a constructed group: not 0, and new on the tree
    bool is_first = true;    // no other rank of this job on this node has been given the data
};

// One rank's entry into a collective, or that of all the node's participants at once.
struct Arrival {
    JobId job = 0;
    std::optional<Rank> rank{}; // none for all the participants on this node, whatever their job
    std::string data{};
    std::optional<Duration> timeout{}; // after a timeout, the rank's next call replaces this one
    std::optional<uint64_t> round{};   // set if rounds have passed without the shell
    bool lists_own_waits = false;      // the front end lists it in FrontEnd::waits()
    bool lacks_a_rank = false;         // can never complete; held until the stall is reported
    // Called once, in `job`'s scope of the loop, perhaps before enter() returns.
    std::function<void(const CollectiveResult&)> then{};
};

// Fences, connects, disconnects and groups, among ranks of any jobs. One that needs a failed rank
// fails, unless that rank's job is fault tolerant: then it passes without the rank.
class Collectives final : private FenceRelay::Host {
public:
    explicit Collectives(Exchange& exchange) : exchange_(exchange) {}

    void enter(const Collective& collective, Arrival arrival);
    // Leads to FrontEnd::on_relay_request() on every node of the job.
    void request_relay(JobId job, const FenceId& id) { relay_.request(job, id); }
    bool has_entered(Proc proc, const FenceId& fence) const;

    // Called by the Exchange.
    void receive(Vertex from, JobId job, FenceStep step);
    void receive(Vertex from, JobId job, const RelayRequest& request) {
        relay_.receive(from, job, request);
    }
    void list_waits(JobId job, std::vector<Wait>& waits) const;
    void ranks_failed();
    void remove_job(JobId job);

private:
    struct Participant {
        Arrival arrival; // `arrival.then` is empty after a timeout
        std::unique_ptr<Timer> deadline;
    };
    struct Round {
        std::map<Proc, Participant> participants;
        bool passed_on = false;
        bool released = false; // the result below is kept for callers that timed out
        std::string data;
        uint64_t context_id = 0;
    };
    struct Series {
        std::vector<Proc> local; // the participants on this node
        uint64_t earlier_rounds = 0;
        std::map<Proc, uint64_t> entered; // each participant's latest round
        std::map<uint64_t, Round> rounds;
    };
    using SeriesEntry = std::pair<const Collective, Series>;

    const TreeShape::Position& position() override;
    FenceRelay::Shells shells_of(JobId job, const FenceId& id) override;
    void multicast(const std::vector<Vertex>& neighbours, JobId job,
                   const EncodedMessage& message) override;
    std::string on_complete(JobId job, const FenceId& id) override;
    void release(JobId job, const FenceId& id, std::string_view data) override;
    void on_request(JobId job, const FenceId& id) override;

    bool knows_jobs(const ProcSet& procs) const;
    bool can_pass(const ProcSet& procs) const;
    bool is_dead(Proc proc) const;
    SeriesEntry& entry_of(const Collective& collective);
    void pass_on_if_all_in(SeriesEntry& entry, uint64_t number);
    void time_out(SeriesEntry& entry, uint64_t number, Proc proc);
    void finish(Arrival& arrival, const CollectiveResult& result);
    void fail_rounds(Series& series);

    Exchange& exchange_;
    FenceRelay relay_{*this};
    std::map<Collective, Series> series_;
    // Open MPI names a new group for each communicator, so an idle group keeps only its count of
    // rounds.
    std::map<Collective, uint64_t> rounds_of_idle_groups_;
    std::multiset<ProcSet> connections_; // whose collectives complete on this shell
    std::vector<Vertex> live_shells_;
    uint64_t contexts_assigned_ = 0;
};

} // namespace jobshell
