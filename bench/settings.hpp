#pragma once

#include "bench/results.hpp"
#include "support/text.hpp"

namespace jobshell::bench {

struct Settings {
    std::vector<Work> works;
    std::vector<uint32_t> ranks; // none for each work's usual ones
    std::vector<uint32_t> value_bytes{256};
    std::vector<std::vector<std::string>> host_lists; // an empty list is this machine
    std::vector<std::string> launchers;
    std::vector<std::string> only; // patterns of launchers' names
    std::vector<std::string> jobshell_options;
    uint32_t sweep_jobs = 200;
    uint32_t turns = 3;
    Duration budget{60};
    Duration time_limit{10'000};
    std::string json_file;
    std::string svg_file;
    bool quiet = false;
    bool list = false;
    bool help = false;
    bool version = false;

    bool selects(const std::string& launcher) const;
    // Cases that run an MPI program are returned with `mpi` unset.
    std::vector<Case> cases() const;
};

Settings parse_settings(const std::vector<std::string>& arguments);
std::string help_text();

} // namespace jobshell::bench
