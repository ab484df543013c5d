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

        static auto fields(auto& self) {
            return std::tie(self.argv, self.tasks, self.variables, self.directory, self.path,
                            self.hosts, self.host_file);
        }
    };

    std::vector<App> apps;
    std::string map_by; // these three as on Open MPI's command line
    std::string rank_by;
    std::string bind_to;
    std::map<std::string, std::string> preput;

    static auto fields(auto& self) {
        return std::tie(self.apps, self.map_by, self.rank_by, self.bind_to, self.preput);
    }
};

struct SpawnResult {
    JobId job = 0;
    std::string name_space;
    std::string error; // empty if the job has started

    static auto fields(auto& self) { return std::tie(self.job, self.name_space, self.error); }
};

using OnSpawned = std::function<void(const SpawnResult&)>;

} // namespace jobshell
