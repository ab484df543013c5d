#pragma once

#include "pmix_server/exchange/procs.hpp"
#include "pmix_server/exchange/tree_shape.hpp"

#include <map>
#include <string>

namespace jobshell {

// What a node's tasks may ask about their job.
struct JobInfo {
    struct App {
        Rank first_rank = 0;
        uint32_t size = 0;
        std::string command;
        std::string directory;
        static auto fields(auto& self) {
            return std::tie(self.first_rank, self.size, self.command, self.directory);
        }
    };
    struct Place {
        std::string cpuset; // empty if the rank is not bound
        std::string locality;
        static auto fields(auto& self) { return std::tie(self.cpuset, self.locality); }
    };

    std::string job_id;
    std::string name_space; // a secret: it is all that keeps other users out of OpenPMIx's server
    std::vector<App> apps;
    std::vector<std::string> hosts;
    Layout layout;

    NodeId node = 0;
    std::string tmp_dir;
    bool oversubscribed = false;
    std::vector<Place> places; // by local rank

    JobId id = 1;
    std::vector<Vertex> vertices; // of the shell on each node
    uint32_t universe_size = 0;
    bool fault_tolerant = false;   // survivors are told of a dead rank, and fences pass without it
    std::string parent_name_space; // empty unless the job was spawned
    Rank parent_rank = 0;
    std::map<std::string, std::string> preput; // what a PMI parent gave for the job's key space

    uint32_t size() const { return layout.size(); }
    bool is_local(Rank rank) const { return layout.node_of(rank) == node; }
    uint32_t app_of(Rank rank) const { return app_index(apps, rank); }

    std::string namespace_dir() const { return tmp_dir + "/pmix"; }
    std::string process_dir(Rank rank) const {
        return namespace_dir() + "/" + std::to_string(rank);
    }

    static auto fields(auto& self) {
        return std::tie(self.job_id, self.name_space, self.apps, self.hosts, self.layout, self.node,
                        self.tmp_dir, self.oversubscribed, self.places, self.id, self.vertices,
                        self.universe_size, self.fault_tolerant, self.parent_name_space,
                        self.parent_rank, self.preput);
    }
};

} // namespace jobshell
