#pragma once

// What the tests of the command line, the hosts and placement share.

#include "shell/cli/job_request.hpp"
#include "shell/plan/details.hpp"
#include "shell/plan/planner.hpp"
#include "support/error.hpp"

#include <catch2/catch.hpp>

#include <filesystem>
#include <fstream>

namespace jobshell::test {

using Catch::Matchers::Contains;
using Words = std::vector<std::string>;

// The line may begin with another launcher's name.
inline CommandLine parse(const std::string& line) {
    const Words words = split(line, ' ');
    if (words.empty() || dialect_of(words[0]) == Dialect::jobshell)
        return parse_command_line(words);
    return parse_command_line({words.begin() + 1, words.end()}, words[0]);
}

inline Plan plan_for(const std::string& line, Environment environment = {},
                     const Words& joined = {}) {
    environment.emplace("PATH", "/usr/bin:/bin");
    environment.emplace("XDG_CONFIG_HOME", "/nonexistent");
    const Caller caller{environment, own_caller().directory};
    return plan_run(make_request(parse(line), caller), caller, joined).plan;
}

class TemporaryFile {
public:
    explicit TemporaryFile(const std::string& text) { std::ofstream(path) << text; }
    TemporaryFile(const TemporaryFile&) = delete;
    TemporaryFile& operator=(const TemporaryFile&) = delete;
    ~TemporaryFile() { std::remove(path.c_str()); }

    const std::string path = std::filesystem::temp_directory_path() / ("plan-" + random_hex(12));
};

// The host of each rank, as "a a b".
inline std::string hosts_of(const Plan& plan) {
    Words hosts;
    for (Rank rank = 0; rank < plan.job.layout.size(); ++rank)
        hosts.push_back(plan.job.hosts.at(plan.job.layout.node_of(rank)));
    return join(hosts, " ");
}

inline std::string mapped(const std::string& options, const Environment& environment = {}) {
    return hosts_of(plan_for(options.empty() ? "true" : options + " true", environment));
}

// The first start command, up to jobshell's own path.
inline std::string starter_of(const Plan& plan) {
    const std::string line = join(starter_command_lines(plan).at(0), " ");
    return line.substr(0, line.rfind(" /"));
}

inline Environment slurm_job(Environment more = {}) {
    more.insert({{"SLURM_JOB_ID", "1"},
                 {"SLURM_JOB_NODELIST", "cn[09-10],gpu7"},
                 {"SLURM_TASKS_PER_NODE", "2(x2),1"}});
    return more;
}

} // namespace jobshell::test
