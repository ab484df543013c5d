#pragma once

#include "lua-free-config/port_range.hpp"
#include "personalities/edits.hpp"
#include "personalities/tuning/tunable.hpp"
#include "shell/model/placement_request.hpp"
#include "shell/model/resources.hpp"
#include "support/environment.hpp"
#include "support/rank_set.hpp"
#include "support/text.hpp"

#include <memory>

namespace jobshell {

struct App {
    std::vector<std::string> argv; // argv[0] as typed; each node looks it up for itself
    std::string directory;         // absolute
    uint32_t number = 0; // MPI_APPNUM; the app's index, unless a resource file splits its ranks
    Rank first_rank = 0;
    uint32_t tasks = 0;
    std::vector<Edit> edits; // in the order in which they apply
    std::vector<Limit> limits;
    Tunable tunable;
    uint32_t cores_per_task = 0; // 0 if not asked for
    uint32_t gpus_per_task = 0;
    uint32_t allocated_cpus = 0; // Slurm's --cpus-per-task: a hint, never a reason to refuse
    std::string gpu_binding;     // Slurm's --gpu-bind, such as "per_task:1"
    std::string search_path;     // where to look for the program before PATH

    RankSet ranks() const { return RankSet::range(first_rank, tasks); }
};

struct Stdio {
    bool label = false;
    std::string output_template; // absolute; empty for jobshell's own stream
    std::string error_template;
    RankSet stdin_ranks;

    // The templates that begin each line, if `label` is set.
    std::string output_label = "{{rank}}: ";
    std::string error_label = "{{rank}}: ";
    bool timestamps = false;   // each label is preceded by the time, in ctime's format
    bool merges_error = false; // a task's stderr is its stdout
    bool files_also_print = false;
    bool merges_help = false;     // an Open MPI help message is printed once, with a count
    bool appends = false;         // to files that exist
    bool pty = false;             // each task's stdout is a terminal
    bool passes_terminal = false; // the reading rank's stdin is a terminal if the caller's is
};

struct Timeouts {
    std::optional<Duration> job;
    std::optional<Duration> fence_warn;
    std::optional<Duration> fence;
    Duration kill{};
    bool kill_is_set = false;
    bool in_allocation = false;

    // How long tasks have to save their work after a signal from outside. None if the scheduler,
    // or a second Ctrl-C, is to decide.
    std::optional<Duration> time_to_save(bool is_ctrl_c) const {
        if (!kill_is_set && (in_allocation || is_ctrl_c))
            return std::nullopt;
        return kill_is_set ? kill : std::chrono::seconds(30);
    }

    // How long a process has to go after SIGKILL.
    Duration time_to_die() const { return std::max(kill, Duration(2000)); }
};

// Other launchers' views of which exits are failures, and of which failures end a job.
struct ExitRules {
    bool ignores_status = false;     // of a task that no signal killed
    bool needs_no_finalize = false;  // a rank may leave without MPI_Finalize
    bool ends_with_mpi_rank = false; // under keep_going, one that fails after MPI_Init ends the job
    bool gives_highest_status = false; // of the tasks that ended by themselves, not the first's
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
    bool is_on_this_machine_alone = false;
    std::string front_ends_reason;
    std::vector<ForApp> apps;
    std::vector<std::string> config_files;
    std::vector<std::string> warnings; // shown even without -v
    std::vector<std::string> notes;    // shown with -v
};

// The shells, and how they reach one another. It holds for as long as jobshell runs.
struct TreePlan {
    std::vector<std::string> hosts;  // distinct; each gets a shell at the start
    std::optional<NodeId> root_node; // the host whose tasks the root shell runs itself
    std::string launcher;      // a Scheduler's name, or else what --dry-run shows in its place
    bool starts_shells = true; // false if the shells are already running, as under --join
    std::string iface;         // empty to find one
    uint32_t fanout = 0;
    Duration connect_timeout{};
    std::optional<Duration> link_timeout;
    PortRange ports;          // on which shells listen
    std::string scratch_key;  // makes the names of the shells' directories hard to guess
    RemoteShell remote_shell; // only the root needs it, so it is not sent

    static auto fields(auto& self) {
        return std::tie(self.hosts, self.root_node, self.launcher, self.starts_shells, self.iface,
                        self.fanout, self.connect_timeout, self.link_timeout, self.ports,
                        self.scratch_key);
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
    // For nodes that override the job's placement.
    std::map<NodeId, PlacementRequest> node_placements;
    std::vector<Share> shares; // in a pool, one for each node; else empty
    uint32_t universe_size = 0;

    FrontEnds front_ends;
    bool offers_topology_file = false; // over PMI-1; only MPICH itself is known to read it
    bool trace_pmix = false;
    Stdio stdio;
    Timeouts timeouts;
    bool keep_going = false;
    ExitRules exit_rules;
    bool fault_tolerant = false;    // the MPI is set up for ULFM
    bool stacks_on_timeout = false; // print stacks at a time limit, and after a crash
    bool measures_memory = false;   // of ranks that have several processes, for a report
    bool summarises = false;        // --summary
    bool report_bindings = false;
    bool display_map = false;
    bool has_srun_variables = false; // the apps' edits need srun_values()
    bool spares_daemons = false; // a process that has left its session outlives a job that succeeds

    // Only the root needs these, so they are not sent. The paths are absolute, or empty for none.
    std::string report_file;
    std::string trace_file;
    Explanation explanation;

    uint32_t app_of(Rank rank) const { return app_index(apps, rank); }

    // What templates may say about a rank, as far as the plan knows it.
    TaskFacts facts_of(Rank rank) const {
        const NodeId node = layout.node_of(rank);
        return {.rank = rank,
                .size = layout.size(),
                .local_rank = layout.local_rank_of(rank),
                .app = app_of(rank),
                .node = node,
                .host = hosts.at(node),
                .local_size = layout.count_on(node),
                .job = job_id,
                .cores = std::max(apps[app_of(rank)].cores_per_task, 1U),
                .first_host = hosts.at(layout.node_of(0))};
    }
    static auto fields(auto& self) {
        return std::tie(self.job_id, self.inherited, self.apps, self.hosts, self.layout,
                        self.placement, self.front_ends, self.offers_topology_file, self.trace_pmix,
                        self.stdio, self.timeouts, self.keep_going, self.node_placements,
                        self.shares, self.universe_size, self.fault_tolerant,
                        self.stacks_on_timeout, self.report_bindings, self.display_map,
                        self.spares_daemons, self.has_srun_variables, self.measures_memory,
                        self.summarises, self.exit_rules);
    }
};

// A plain run: a tree with one job, whose hosts are the tree's, in the same order.
struct Plan {
    TreePlan tree;
    JobPlan job;
    std::shared_ptr<const Resources> resources; // with the hosts that the job leaves unused
};

} // namespace jobshell
