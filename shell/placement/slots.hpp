#pragma once

#include "shell/model/plan.hpp"

#include <set>
#include <unordered_map>

namespace jobshell {

// What a job holds on one host.
struct Holding {
    size_t host = 0; // its index in the Resources
    uint32_t tasks = 0;
    Share share;
};

// Counts the slots, cores and GPUs that jobs hold. Cores and GPUs count only on hosts whose
// hardware has been set.
class Slots {
public:
    explicit Slots(const Resources& resources);

    void add_host(const Host& host);
    void set_hardware(const std::string& host, NodeCounts hardware);
    void lose(const std::string& host);
    bool is_lost(const std::string& host) const { return nodes_[index_of_.at(host)].is_lost; }

    // Views for fit(). whole() is as if no job ran. Only overfull() lets hosts exceed their slots,
    // and exceed a stated limit only if that limit is lifted.
    Resources whole() const;
    Resources free() const;
    Resources overfull(bool lifts_limits = false) const;

    bool has_room(const JobPlan& plan) const;
    // Fills in the plan's shares, and returns a Holding for each of its nodes. Without room it
    // takes what is left.
    std::vector<Holding> take(JobPlan& plan);
    void occupy(const Holding& holding);
    void give_back(const Holding& holding);

    // An upper bound, since any of a pool's slots may fill while a job runs.
    uint32_t most_tasks_on(const std::string& host) const;
    uint64_t total() const;
    uint64_t count_free() const;

private:
    struct Node {
        uint32_t tasks = 0;
        bool is_lost = false;
        std::optional<NodeCounts> hardware;
        std::set<uint32_t> free_cores;
        std::set<uint32_t> free_gpus;
    };

    uint32_t cores_per_slot(size_t index) const;
    uint32_t free_slots(size_t index) const;
    NodeCounts needs(const JobPlan& plan, NodeId node, size_t index) const;

    Resources resources_;
    std::vector<Node> nodes_; // by the host's index
    std::unordered_map<std::string, size_t> index_of_;
};

} // namespace jobshell
