#pragma once

#include "shell/cli/dialect.hpp"
#include "shell/hosts/mapping.hpp"
#include "shell/placement/request.hpp"
#include "support/text.hpp"

#include <set>

namespace jobshell {

// -x or -ax. Without a value it stands for the caller's.
struct Assignment {
    std::string name;
    std::optional<std::string> value;
    std::string flag; // as typed
};

// One segment of the command line.
struct AppRequest {
    std::vector<std::string> argv;
    std::optional<uint32_t> tasks;
    uint32_t cores_per_task = 0;
    uint32_t gpus_per_task = 0;
    std::string directory;
    std::string prefix;
    std::vector<Assignment> job_variables; // the -x options that stand in this segment
    std::vector<Assignment> app_variables;
    std::string search_path;       // where to look for the program before PATH
    bool inherits_nothing = false; // of the caller's environment
};

struct HostSource {
    bool is_file = false;
    std::string text; // a list, or the file's path
    size_t app = 0;   // in whose segment it stands
};

// How many resource sets jsrun is asked for. The PlacementRequest says what each holds.
struct SetCounts {
    std::optional<uint32_t> total; // even_share for ALL_HOSTS
    std::optional<uint32_t> per_host;
    std::optional<uint32_t> tasks; // in all
};

// Where a rank file puts a rank.
struct RankHost {
    std::string name;   // empty if `index` says it
    uint32_t index = 0; // among the job's hosts, from 0
};

// What the user typed, checked as far as that needs no look at the machine.
struct CommandLine {
    enum class Action : uint8_t {
        run,
        dry_run,
        dry_run_json,
        help,
        version,
        ps,
        ps_json,
        stacks,
        stacks_json,
        stacks_svg,
        pool
    };
    enum class Input : uint8_t { one_rank, all, none };

    Action action = Action::run;
    Dialect dialect = Dialect::jobshell;
    std::set<std::string> stated; // the options that were given, each by its usual name
    bool verbose = false;
    std::vector<AppRequest> apps; // for a pool, one that holds its COMMAND
    std::string job_id;           // --job
    std::vector<std::string> warnings;
    std::vector<std::string> notes; // for -v

    std::string config_file;
    std::vector<std::string> settings; // -o KEY[=VALUE], in order
    std::vector<std::string> removed_variables;

    // Whose rules give ranks their hosts. They are the dialect's, unless its options are another's.
    Dialect rules = Dialect::jobshell;
    // Whose rules bind them, where the options leave no doubt.
    std::optional<Dialect> binding_rules;

    std::vector<HostSource> host_sources;
    Distribution distribution;
    SetCounts sets;
    std::vector<RankHost> rank_hosts; // by rank, beside placement.pins
    PlacementRequest placement;
    std::optional<uint32_t> cpus_per_rank; // Open MPI's PE
    // These are kept to refuse a second one that differs.
    std::optional<std::string> map_policy;
    std::optional<std::string> rank_policy;
    std::optional<std::string> bind_policy;

    std::string launcher = "auto";
    bool join = false;
    std::string rsh_agent; // as typed, like rsh_args
    std::string rsh_args;
    std::string default_hostfile;
    bool hosts_select_from_file = false; // -host picks among the hosts of -hostfile
    bool follows_srun = true;            // tasks get what srun would give them of the allocation

    bool label = false;
    std::string label_template; // empty for the dialect's own
    bool timestamps = false;
    bool merges_error = false;
    std::string output_template;
    std::string error_template;
    std::string output_directory; // Open MPI 4's --output-filename
    bool files_also_print = false;
    bool files_by_rank = false; // jsrun's mode "individual"
    Input input = Input::one_rank;
    uint32_t input_rank = 0;

    std::optional<Duration> timeout;
    bool keep_going = false;
    bool fault_tolerant = false;
    std::optional<uint32_t> universe_size;
    std::string report_file;
    bool report_bindings = false;
    bool display_map = false;
    bool display_allocation = false;

    // The files that the parser reads are named from this directory; empty for the current one.
    std::string directory;
    std::string app_file;
    std::string resource_file; // jsrun's ERF
    unsigned nesting = 0;      // of options that stand for others

    std::string path_of(const std::string& file) const {
        return directory.empty() || file.starts_with('/') ? file : directory + "/" + file;
    }
};

// `words` are the arguments after argv[0], which is `called_as`. Throws for wrong usage.
CommandLine parse_command_line(const std::vector<std::string>& words,
                               std::string_view called_as = "jobshell",
                               const std::string& directory = "");

// Gives an option, named without its dashes, the values that it has unless the command line says
// otherwise. A flag takes one that reads as true or false. Throws for a wrong name or value.
void apply_default(CommandLine& command, const std::string& name,
                   const std::vector<std::string>& values);

// Replaces all that the command line says about counts and placement with Open MPI's --map-by,
// --rank-by and --bind-to. Each may be empty.
void apply_mapping(CommandLine& command, const std::string& map_by, const std::string& rank_by,
                   const std::string& bind_to);

} // namespace jobshell
