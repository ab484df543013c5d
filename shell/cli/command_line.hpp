#pragma once

#include "shell/hosts/mapping.hpp"
#include "shell/placement/request.hpp"
#include "support/text.hpp"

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
    enum class Action : uint8_t { run, dry_run, dry_run_json, help, version };
    enum class Input : uint8_t { one_rank, all, none };

    Action action = Action::run;
    bool verbose = false;
    std::vector<AppRequest> apps;

    std::string config_file;
    std::vector<std::string> settings; // -o KEY[=VALUE], in order
    std::vector<std::string> removed_variables;

    std::vector<HostSource> host_sources;
    Distribution distribution;
    PlacementRequest placement;
    std::optional<std::string> map_policy; // kept to refuse a second one that differs
    std::string launcher = "auto";
    bool join = false;

    bool label = false;
    std::string output_template;
    std::string error_template;
    Input input = Input::one_rank;
    uint32_t input_rank = 0;
    std::optional<Duration> timeout;
    bool keep_going = false;
    std::string report_file;
};

// `words` are the arguments after jobshell's own name. Throws for wrong usage.
CommandLine parse_command_line(const std::vector<std::string>& words);

} // namespace jobshell
