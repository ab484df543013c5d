#pragma once

#include "shell/cli/dialect.hpp"
#include "shell/root/control/protocol.hpp"

#include <set>

namespace jobshell {

// Those of srun's options whose meaning depends on the allocation.
struct StepOptions {
    std::optional<uint32_t> cpus_per_task;
    std::string cpu_binding; // "core", "thread", "socket" or "numa"
    std::optional<bool> spreads_over_sockets;
    bool skips_hwthreads = false;           // a core counts as one CPU
    std::optional<std::string> gpu_binding; // empty for none
    std::optional<uint32_t> gpus_per_node;
    std::optional<uint32_t> gpus_in_all;

    uint32_t fewest_nodes = 0;
    uint32_t skipped_nodes = 0;
    std::vector<std::string> required_nodes;

    bool exports_all = true;
    bool has_file_patterns = false; // the names of output files may hold %j and its kin
    bool is_multi_prog = false;
    bool is_exact = false;
    bool overlaps = false;
};

// What the user typed, checked as far as that needs no look at the machine. make_request() applies
// the defaults and the dialect's rules to its `job`.
struct CommandLine {
    enum class Action : uint8_t { run, help, help_all, version, inspect, pool };

    Action action = Action::run;
    control::View view{}; // what --ps or --stacks asks to see
    Dialect dialect = Dialect::jobshell;
    // Whose rules map ranks to hosts: the dialect's, unless another launcher's options were used.
    Dialect rules = Dialect::jobshell;
    std::set<std::string> stated; // the options that were given, each by its usual name
    JobRequest job;
    StatedPolicies policies;
    StepOptions step;
    std::string job_id; // --job

    std::string config_file;
    std::vector<std::string> settings; // -o KEY[=VALUE], in order

    std::string label_template;   // empty for the dialect's own
    std::string output_directory; // Open MPI 4's --output-filename
    bool files_by_rank = false;   // jsrun's mode "individual"

    std::string app_file;
    unsigned nesting = 0; // depth of options that expand to other options
};

// `words` are the arguments after argv[0], which is `called_as`. Throws for wrong usage.
CommandLine parse_command_line(const std::vector<std::string>& words,
                               std::string_view called_as = "jobshell");

// Reads more options, in a dialect's spelling, as if they stood before that app.
void read_options(std::span<const std::string> words, CommandLine& command, AppRequest& app,
                  Dialect dialect);

// Throws for options that do not go together.
void check_command_line(const CommandLine& command);

// Gives an option, named without its dashes, the values that it has unless the command line says
// otherwise. A flag takes one that reads as true or false. Throws for a wrong name or value.
void apply_default(CommandLine& command, const std::string& name,
                   const std::vector<std::string>& values);

// Adds what the command line leaves open: first from the MCA parameters and variables that steer
// the other launchers, then from the config's [defaults].
void apply_defaults(CommandLine& command, const Environment& environment, const Config& config);

} // namespace jobshell
