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
        std::optional<uint32_t> number; // MPI_APPNUM, if it is not the app's index
    };
    struct Place {
        std::string cpuset; // empty if the rank is not bound
        std::string locality;
    };

    std::string job_id;
    std::string name_space; // secret: nothing else keeps other users out of OpenPMIx's server
    std::vector<App> apps;
    std::vector<std::string> hosts;
    Layout layout;

    NodeId node = 0;
    std::string tmp_dir;
    bool oversubscribed = false;
    std::vector<Place> places; // by local rank
    std::string memory_dir;    // like tmp_dir, where the loop can write without waiting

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
    uint32_t appnum(Rank rank) const { return apps[app_of(rank)].number.value_or(app_of(rank)); }

    std::string namespace_dir() const { return tmp_dir + "/pmix"; }
    std::string process_dir(Rank rank) const {
        return namespace_dir() + "/" + std::to_string(rank);
    }
};

} // namespace jobshell
