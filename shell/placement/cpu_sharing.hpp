#pragma once

#include "personalities/tuning/features.hpp"
#include "shell/placement/placement.hpp"

#include <map>

namespace jobshell {

// How a job's tasks on this node share the CPUs that the affinity mask and the cgroup allow.
class CpuSharing {
public:
    struct Share {
        uint32_t cpus = 0;
        uint32_t tasks = 0; // that run on those CPUs
    };

    // `node_tasks` counts those of other jobs too: a pool's, or the parent of a spawn.
    CpuSharing(const std::vector<Binding>& bindings, uint32_t node_tasks);

    Share share_of(const Binding& binding) const;
    bool is_oversubscribed() const { return is_oversubscribed_; }
    // Those of the node's hardware, and whether it is oversubscribed.
    Features node_features() const;

private:
    Share whole_node_;
    std::map<std::string, uint32_t> tasks_by_cpu_list_;
    bool is_oversubscribed_;
};

} // namespace jobshell
