#pragma once

#include "personalities/tuning/tuner.hpp"
#include "pmix_server/exchange/job_info.hpp"
#include "shell/node/scratch.hpp"
#include "shell/placement/cpu_sharing.hpp"
#include "shell/placement/node_placement.hpp"
#include "shell/tree/job_spec.hpp"
#include "support/process/spawn.hpp"

namespace jobshell {

// Turns the JobPlan into what this node's tasks are started with. Making it checks all that can be
// checked before a task starts, on any node.
class TaskSetup {
public:
    // `node` is past the last one on a root that runs no tasks.
    TaskSetup(const JobSpec& spec, NodeId node, const Environment& inherited,
              const Scratch& scratch, const std::vector<uint32_t>& busy_cpus = {});

    Features node_features() const { return node_features_; }
    // Derives the apps' settings from the features of all the job's nodes.
    void tune(Features job_features);
    void set_free_port(uint16_t port) { free_port_ = port; }

    const std::vector<Rank>& ranks() const { return ranks_; }
    const Binding& binding_of(Rank rank) const {
        return bindings_.at(plan_.layout.local_rank_of(rank));
    }
    Topology& topology() { return topology_; }
    JobInfo job_info() const; // without its namespace, which the caller names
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
        Tuner tuner;
    };

    std::optional<std::string> variable(uint32_t local_rank, std::string_view name) const;
    void check_openmp_binding();
    void check_assumption();
    LocalApp prepare_app(Rank first_rank, const Environment& inherited) const;

    const JobPlan& plan_;
    NodeId node_;
    const Scratch& scratch_;
    std::vector<Rank> ranks_;
    Topology topology_;
    Environment job_values_;
    std::map<uint32_t, LocalApp> apps_;
    std::vector<Binding> bindings_;
    CpuSharing sharing_;
    Features node_features_;
    uint32_t unbound_cores_ = 1;
    uint16_t free_port_ = 0;
    std::vector<std::string> warnings_;
};

} // namespace jobshell
