#pragma once

// Finds the hosts of a plain run or a pool.

#include "shell/model/caller.hpp"
#include "shell/model/request.hpp"

namespace jobshell {

// The request's hosts, else the allocation's, else a default host file's, else this machine.
Resources find_resources(const JobRequest& request, const Caller& caller);

// The resources under --join. An empty list means this machine alone.
Resources joined_resources(const std::vector<std::string>& names);

// Each host is limited to its slots.
Resources pool_resources(const JobRequest& request, const Caller& caller);

// The request's sources of hosts, with the paths as the caller means them.
std::vector<HostSource> absolute_sources(const HostChoice& choice, const Caller& caller);

} // namespace jobshell
