#pragma once

#include "shell/tree/job_spec.hpp"

namespace jobshell::test {

// Two ranks on each of n0, n1, ..., whose shells are 0, 1, ...
inline JobSpec job_on(uint32_t nodes) {
    JobSpec job;
    std::vector<NodeId> node_of_rank;
    for (NodeId node = 0; node < nodes; ++node) {
        job.plan.hosts.push_back("n" + std::to_string(node));
        job.vertices.push_back(node);
        node_of_rank.insert(node_of_rank.end(), 2, node);
    }
    job.plan.layout = Layout(node_of_rank);
    job.plan.apps.push_back({.argv = {"app"}, .tasks = 2 * nodes});
    job.plan.timeouts.kill = Duration(5000);
    job.plan.timeouts.fence = Duration(9000);
    return job;
}

} // namespace jobshell::test
