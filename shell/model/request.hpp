#pragma once

// A job as a command line or a spawn asks for it. No host or program has been checked yet, and
// paths are as the caller wrote them.

#include "lua-free-config/config.hpp"
#include "shell/model/mapping_policy.hpp"
#include "shell/model/plan.hpp"

namespace jobshell {

// A variable for tasks. Without a value, it takes the caller's value.
struct Assignment {
    std::string name;
    std::optional<std::string> value;
    std::string origin; // as --dry-run shows it: "-x"
};

struct AppRequest {
    std::vector<std::string> argv;
    std::optional<uint32_t> tasks;
    uint32_t cores_per_task = 0;
    uint32_t gpus_per_task = 0;
    std::string directory;
    std::string prefix;
    std::vector<Assignment> job_variables; // for all apps; this one's values win here
    std::vector<Assignment> app_variables;
    std::string search_path;        // where to look for the program before PATH
    std::optional<uint32_t> number; // MPI_APPNUM, if it is not the app's index
    bool inherits_nothing = false;  // of the caller's environment
    std::optional<TaskShare> share; // by srun's options, in place of the allocation's
};

// In a file's template: the rank, with zeros up to as many digits as the job's size has. In a
// label: the rank, with spaces up to the width of the last one.
constexpr std::string_view padded_rank = "{{rank:size}}";
constexpr std::string_view aligned_rank = "{{rank:>last}}";

// All that a spawned job inherits from its parent's job.
struct JobSettings {
    std::shared_ptr<const Config> config; // with the -o options applied
    bool has_spectrum_options = false;

    std::vector<Assignment> variables; // the apps' job_variables; the first to name one wins
    std::vector<std::string> removed_variables; // globs
    bool searches_callers_path = false;         // for programs, though the tasks get no PATH

    Stdio stdio; // without its stdin_ranks
    Timeouts timeouts;
    bool keep_going = false;
    bool fault_tolerant = false;
    ExitRules exit_rules;
    bool spares_daemons = false;
    std::optional<uint32_t> universe_size;

    std::vector<std::string> excluded_hosts; // lists of names, or of places counted from 1
    bool excludes_this_machine = false;
    bool report_bindings = false;
    bool display_map = false;
    bool summarises = false;
};

struct HostSource {
    bool is_file = false;
    std::string text; // a list, or the file's path
    size_t app = 0;   // the app that it belongs to
};

// Where a job's hosts come from, and how shells get there.
struct HostChoice {
    std::vector<HostSource> sources;
    bool lists_select_from_files = false; // if false, lists add to the files' hosts
    std::string default_file;
    bool join = false;         // use the hosts on which an outer launcher started jobshell
    bool follows_srun = false; // tasks get what srun would give them of the allocation
    std::string launcher;      // a Scheduler's name; empty to detect it
    std::string rsh_agent;     // with its arguments, like rsh_args not yet split into words
    std::string rsh_args;
};

// The parts of placement that depend on the job's size, its MPI or its hosts.
struct BindingDefaults {
    enum class IntelPinning : uint8_t { ignored, for_intel_mpi, always };

    bool maps_by_size = false;  // by core up to two tasks, else by NUMA node
    bool binds_by_size = false; // likewise
    bool unbinds_if_oversubscribed = false;
    bool takes_hosts_binding = true; // a host file's binding= holds
    IntelPinning intel_pinning = IntelPinning::ignored;
};

// What jsrun's explicit resource file says.
struct ExplicitSets {
    struct Set {
        std::vector<RankHost> hosts; // one set on each; none for every host
        std::vector<uint32_t> ranks; // empty if the file gives only their count
        std::vector<Pin> pins;       // one for each task
        uint32_t app = 0;
    };
    enum class Rule : uint8_t { allow, warn, error };

    std::string path; // empty if there is no file
    std::vector<Set> sets;
    std::map<uint32_t, std::vector<std::string>> programs; // by app
    uint32_t tasks_per_turn = 0;                           // 0 fills each set
    Rule shared_cpus = Rule::allow;
    Rule shared_gpus = Rule::allow;
};

struct JobRequest {
    enum class Input : uint8_t { one_rank, all, none };
    enum class DryRun : uint8_t { no, text, json };

    JobSettings settings;
    std::vector<AppRequest> apps; // for a pool, one that holds its command
    HostChoice hosts;
    MappingPolicy mapping;
    PlacementRequest placement;
    BindingDefaults binding;
    ExplicitSets explicit_sets;
    bool is_slurm_step = false; // it gets srun's variables wherever it runs, in a pool too

    Input input = Input::one_rank;
    uint32_t input_rank = 0;
    std::string report_file; // a template, or "-"

    DryRun dry_run = DryRun::no;
    bool verbose = false;
    bool display_allocation = false;
    std::vector<std::string> warnings;
    std::vector<std::string> notes; // for -v
};

} // namespace jobshell
