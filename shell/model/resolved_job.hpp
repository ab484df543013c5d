#pragma once

#include "shell/model/caller.hpp"
#include "shell/model/request.hpp"

namespace jobshell {

// The hardware that hosts are assumed to have unless something says otherwise: that of the machine
// which resolved the job. It is filled in only if the job's mapping depends on it.
struct TypicalHost {
    std::string name; // as the Resources spell it; empty if the machine is not among them
    std::vector<uint32_t> object_counts; // by Level
    std::optional<uint32_t> gpus;
    // For each object that tasks are mapped to, the objects of the ranking level that it overlaps.
    std::vector<std::vector<size_t>> ranking_objects;

    uint32_t count(Level level) const { return object_counts.at(static_cast<size_t>(level)); }
};

// A request after all files and commands that affect it have been read. Only its hosts are still
// open. It can be sent to another process.
struct ResolvedJob {
    JobRequest request; // names hosts as the Resources do, and excludes them by such names alone
    Caller caller;
    HostsByApp stated_hosts; // what -H and -f pick among shared Resources
    TypicalHost typical_host;
    std::map<std::string, PlacementRequest> host_bindings; // by the text of a host's binding=

    // fit() completes this plan. The other three are its members that a JobPlan does not send.
    JobPlan plan;
    std::string report_file;
    std::string trace_file;
    Explanation explanation;
};

} // namespace jobshell
