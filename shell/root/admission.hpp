#pragma once

#include "shell/model/resolved_job.hpp"
#include "shell/placement/slots.hpp"
#include "support/event_loop.hpp"

namespace jobshell {

class Admission;

// The slots, cores, GPUs and descriptors of one job. They are free when it is destroyed.
class Reservation {
public:
    // Fills in the plan's shares.
    Reservation(Admission& admission, JobPlan& plan);
    ~Reservation();
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;

    // For a dead rank that the job goes on without, so that a spawn can replace it.
    void release_slot(NodeId node);

private:
    Admission& admission_;
    std::vector<Holding> holdings_; // by node
    uint64_t descriptors_;
};

struct AdmittedJob {
    JobPlan plan;
    std::unique_ptr<Reservation> reservation;
};

// The one place where a tree's jobs get their hosts: first come, first served, and spawns first.
// It does no I/O, and a job that waits costs no thread.
class Admission {
public:
    using Ticket = uint64_t; // a place in the queue

    // A spawn's parent holds slots while it waits, so the wait must end.
    struct Spawn {
        Ticket family = 0;
        Duration longest_wait{}; // how long to wait for slots that are about to be freed
        // A pool tells every job that its universe is all the pool's slots. A spawn that stays
        // within that size may overfill the pool, but only one family at a time may do so.
        bool is_within_universe = false;
    };
    struct AdmissionRequest {
        std::shared_ptr<const ResolvedJob> job;
        std::function<void(AdmittedJob)> on_admitted;
        std::function<void(const Error&)> on_refused;
        std::optional<Spawn> spawn = std::nullopt;
    };

    Admission(EventLoop& loop, const Resources& resources);

    Slots& slots() { return slots_; }
    // The root's jobs wait rather than need more descriptors than this.
    void limit_descriptors(uint64_t count) { descriptor_limit_ = count; }
    static uint64_t descriptors_for(uint32_t tasks_beside_root);

    // For a tree's first job, whose plan the tree was made for.
    AdmittedJob admit_now(JobPlan plan);

    Ticket new_ticket() { return ++last_ticket_; }
    // One of the request's handlers is called, from the loop.
    void submit(Ticket ticket, AdmissionRequest request);
    void withdraw(Ticket ticket);
    void family_ended(Ticket family);
    // Refuses the waiting jobs that no longer fit the tree.
    void lose_hosts(const std::vector<std::string>& hosts);

private:
    friend Reservation;
    struct WaitingSpawn {
        AdmissionRequest request;
        Spawn terms;
        Clock::time_point deadline;
    };

    uint64_t descriptors_of(const JobPlan& plan) const;
    std::optional<JobPlan> fit_on_free_slots(const ResolvedJob& job) const;
    std::optional<JobPlan> fit_spawn(const WaitingSpawn& spawn);
    void admit_spawns();
    void admit_what_fits();

    Slots slots_;
    std::string own_host_; // the host whose tasks the root runs; empty for none
    uint64_t descriptor_limit_ = UINT64_MAX;
    uint64_t descriptors_held_ = 0;
    Ticket last_ticket_ = 0;
    std::map<Ticket, AdmissionRequest> queue_;
    std::map<Ticket, WaitingSpawn> spawns_;
    std::optional<Ticket> overfilling_family_;
    bool has_lost_hosts_ = false;
    Timer next_pass_;
};

} // namespace jobshell
