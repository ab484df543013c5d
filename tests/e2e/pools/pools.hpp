#pragma once

// Here a pool has four slots: on this machine, or two on each of n1 and n2.

#include "harness/job.hpp"

#include <nlohmann/json.hpp>

#include <csignal>

namespace jobshell::test {

inline Words pool(const Job& job, const std::string& script, const Words& options = {}) {
    return Words{jobshell_path(), "-H", job.across_nodes ? "n[1-2]:2" : "localhost:4"} + options +
           Words{"--pool", "bash", "-c", script};
}

inline std::string ask_pool(const std::string& question) {
    return "jobshell --job ${JOBSHELL_POOL##*-} " + question;
}

inline std::string until_waiting(int jobs) {
    return "until " + ask_pool("--ps") + " | grep -q ' " + std::to_string(jobs) +
           " waiting,'; do sleep 0.01; done";
}

inline std::string acting(const Job& job, int ranks, const std::string& steps) {
    return "jobshell " +
           std::string(job.front_end == FrontEnd::openpmix ? "-o pmix=openpmix " : "") + "-n " +
           std::to_string(ranks) + " " + job.actor("")[0] + " " + steps;
}

} // namespace jobshell::test
