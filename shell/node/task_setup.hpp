#pragma once

#include "pmix_server/exchange/job_info.hpp"
#include "shell/node/scratch.hpp"
#include "shell/plan/node_placement.hpp"
#include "shell/process/spawn.hpp"

namespace jobshell {

// Turns the JobPlan into what this node's tasks are started with. Making it checks all that can be
// checked before a task starts, on any node.
class TaskSetup {
public:
    // `node` is past the last one on a root that runs no tasks.
    TaskSetup(const JobPlan& plan, NodeId node, const Environment& inherited,
              const Scratch& scratch);

    const std::vector<Rank>& ranks() const { return ranks_; }
    Topology& topology() { return topology_; }
    JobInfo job_info(const std::string& name_space) const;
    std::string trace_file() const { return scratch_.tmp_dir + "/pmix-trace"; }

    // What templates may say about one of this node's ranks.
    TaskFacts facts_of(Rank rank) const;

    // Lines for the user's stderr, without the "jobshell: " prefix: the bindings if they were asked
    // for, and warnings.
    std::vector<std::string> notes() const;

    // All but the descriptors.
    Launch launch(uint32_t local_rank, Environment contact_variables) const;

private:
    struct LocalApp {
        AppEnvironment environment;
        std::string program;
    };

    std::optional<std::string> variable(uint32_t local_rank, std::string_view name) const;
    void check_openmp_binding();
    void check_assumption();
    LocalApp prepare_app(Rank first_rank, const Environment& inherited) const;

    const JobPlan& plan_;
    NodeId node_;
    const Scratch& scratch_;
    std::vector<Rank> ranks_;
    bool oversubscribed_;
    Topology topology_;
    std::map<uint32_t, LocalApp> apps_;
    std::vector<Binding> bindings_;
    std::vector<Environment> allocated_gpus_; // by local rank
    uint32_t unbound_cores_ = 1;
    std::vector<std::string> warnings_;
};

} // namespace jobshell
