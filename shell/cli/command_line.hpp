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
};

struct HostSource {
    bool is_file = false;
    std::string text; // a list, or the file's path
    size_t app = 0;   // in whose segment it stands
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

    std::string config_file;
    std::vector<std::string> settings; // -o KEY[=VALUE], in order
    std::vector<std::string> removed_variables;

    std::vector<HostSource> host_sources;
    Distribution distribution;
    PlacementRequest placement;
    std::optional<std::string> map_policy; // kept to refuse a second one that differs
    std::string launcher = "auto";
    bool join = false;
    std::string rsh_agent; // as typed, like rsh_args
    std::string rsh_args;
    std::string default_hostfile;
    bool hosts_select_from_file = false; // -host picks among the hosts of -hostfile
    bool follows_srun = true;            // tasks get what srun would give them of the allocation

    bool label = false;
    std::string output_template;
    std::string error_template;
    Input input = Input::one_rank;
    uint32_t input_rank = 0;
    std::optional<Duration> timeout;
    bool keep_going = false;
    bool fault_tolerant = false;
    std::optional<uint32_t> universe_size;
    std::string report_file;
    bool report_bindings = false;
    bool display_map = false;
};

// `words` are the arguments after argv[0], which is `called_as`. Throws for wrong usage.
CommandLine parse_command_line(const std::vector<std::string>& words,
                               std::string_view called_as = "jobshell");

} // namespace jobshell
