#pragma once

#include "personalities/edits.hpp"
#include "shell/placement/request.hpp"
#include "support/environment.hpp"
#include "support/rank_set.hpp"
#include "support/text.hpp"

namespace jobshell {

struct App {
    std::vector<std::string> argv; // argv[0] as typed; each node looks it up for itself
    std::string directory;         // absolute
    Rank first_rank = 0;
    uint32_t tasks = 0;
    std::vector<Edit> edits; // in the order in which they apply
    std::vector<Limit> limits;
    uint32_t cores_per_task = 0; // 0 if not asked for
    uint32_t gpus_per_task = 0;

    RankSet ranks() const { return RankSet::range(first_rank, tasks); }
    static auto fields(auto& self) {
        return std::tie(self.argv, self.directory, self.first_rank, self.tasks, self.edits,
                        self.limits, self.cores_per_task, self.gpus_per_task);
    }
};

struct Stdio {
    bool label = false;
    std::string output_template; // absolute; empty for jobshell's own stream
    std::string error_template;
    RankSet stdin_ranks;

    static auto fields(auto& self) {
        return std::tie(self.label, self.output_template, self.error_template, self.stdin_ranks);
    }
};

struct Timeouts {
    std::optional<Duration> job;
    std::optional<Duration> fence_warn;
    std::optional<Duration> fence;
    Duration kill{};

    // How long a process has to go after SIGKILL.
    Duration time_to_die() const { return std::max(kill, Duration(2000)); }

    static auto fields(auto& self) {
        return std::tie(self.job, self.fence_warn, self.fence, self.kill);
    }
};

// What was chosen and why, for -v and --dry-run. It stays with the root.
struct Explanation {
    struct ForApp {
        std::string program; // as found on this machine; empty if it is not here
        std::string personality;
        std::string reason;
        std::string mpi_library; // empty if none is known
        std::string mpi_library_rule;
    };

    std::string hosts_origin;
    std::string front_ends_reason;
    std::vector<ForApp> apps;
    std::vector<std::string> config_files;
    std::vector<std::string> warnings; // shown even without -v
};

// The shells, and how they reach one another. It holds for as long as jobshell runs.
struct TreePlan {
    std::vector<std::string> hosts;  // distinct; each gets a shell at the start
    std::optional<NodeId> root_node; // the host whose tasks the root shell runs itself
    std::string launcher; // starts the other nodes' shells; "join" or "local" if nothing has to
    std::string iface;    // empty to find one
    uint32_t fanout = 0;
    Duration connect_timeout{};
    std::optional<Duration> link_timeout;

    static auto fields(auto& self) {
        return std::tie(self.hosts, self.root_node, self.launcher, self.iface, self.fanout,
                        self.connect_timeout, self.link_timeout);
    }
};

// All that the shells need to run one job. It is sent down the tree as it is.
struct JobPlan {
    std::string job_id; // decimal digits; public, as it shows in file names
    Environment inherited;
    std::vector<App> apps;

    std::vector<std::string> hosts; // by node id; distinct, and each has at least one rank
    Layout layout;
    PlacementRequest placement;

    FrontEnds front_ends;
    bool offers_topology_file = false; // over PMI-1; MPICH is known to read it, its kin are not
    bool trace_pmix = false;
    Stdio stdio;
    Timeouts timeouts;
    bool keep_going = false;

    // Only the root needs these, so they are not sent. The paths are absolute, or empty for none.
    std::string report_file;
    std::string trace_file;
    Explanation explanation;

    uint32_t app_of(Rank rank) const { return app_index(apps, rank); }

    // What templates may say about a rank, as far as the plan knows it.
    TaskFacts facts_of(Rank rank) const {
        const NodeId node = layout.node_of(rank);
        return {rank, layout.size(),  layout.local_rank_of(rank), app_of(rank),
                node, hosts.at(node), layout.count_on(node)};
    }
    static auto fields(auto& self) {
        return std::tie(self.job_id, self.inherited, self.apps, self.hosts, self.layout,
                        self.placement, self.front_ends, self.offers_topology_file, self.trace_pmix,
                        self.stdio, self.timeouts, self.keep_going);
    }
};

// A plain run: a tree with one job, whose hosts are the tree's, in the same order.
struct Plan {
    TreePlan tree;
    JobPlan job;
};

} // namespace jobshell
