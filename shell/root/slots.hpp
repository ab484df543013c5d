#pragma once

#include "shell/plan/plan.hpp"
#include "shell/plan/resources.hpp"

#include <set>
#include <unordered_map>

namespace jobshell {

// Counts the slots, cores and GPUs that a tree's jobs hold. Cores and GPUs count only on hosts
// whose hardware is known, which is in a pool.
class Slots {
public:
    explicit Slots(const Resources& resources);

    void set_hardware(const std::string& host, NodeCounts hardware);
    void lose(const std::string& host);

    // For the planner. whole() is as if no job ran. A host with no stated limit can be filled past
    // its slots only in overfull().
    Resources whole() const;
    Resources free() const;
    Resources overfull() const;

    bool has_room(const JobPlan& plan) const;
    // Fills in the plan's shares. Without room it takes what is left.
    void take(JobPlan& plan);
    void give_back(const JobPlan& plan);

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

    const Resources& resources_;
    std::vector<Node> nodes_; // by the host's index
    std::unordered_map<std::string, size_t> index_of_;
};

} // namespace jobshell
