#pragma once

// What a task asks for when it spawns a job, whichever protocol it speaks.

#include "pmix_server/exchange/job_info.hpp"
#include "support/environment.hpp"

#include <functional>

namespace jobshell {

struct SpawnRequest {
    // An empty text means that the task did not say.
    struct App {
        std::vector<std::string> argv;
        uint32_t tasks = 1;
        Environment variables; // on top of what the parent's app was started with
        std::string directory;
        std::string path; // where to look for the program first
        std::string hosts;
        std::string host_file;
    };

    std::vector<App> apps;
    std::string map_by; // these three as on Open MPI's command line
    std::string rank_by;
    std::string bind_to;
    std::map<std::string, std::string> preput;
};

struct SpawnResult {
    JobId job = 0;
    std::string name_space;
    std::string error; // empty if the job has started
};

using OnSpawned = std::function<void(const SpawnResult&)>;

} // namespace jobshell
