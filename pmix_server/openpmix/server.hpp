#pragma once

#include "pmix_server/exchange/job_info.hpp"
#include "pmix_server/openpmix/library.hpp"
#include "pmix_server/openpmix/messages.hpp"

namespace jobshell::openpmix {

// The OpenPMIx server, with this node's part of the job registered in it.
class Server {
public:
    Server(const JobInfo& job, const std::string& library_path, void* hwloc_topology);

    Environment variables_for(Rank rank) const;

    // For the library's thread, while the first client connects.
    void share_topology(const std::string& xml) const;

    void request_data(down::RequestData request) const;

    // Has the library remove the files that its clients registered.
    void forget_job() const;

    // Waits until the library has told of the clients that it has lost so far.
    void flush_events() const;

private:
    void forget(const std::string& name_space) const;
    void start(void* hwloc_topology) const;
    void register_job() const;
    void register_clients(const std::vector<Rank>& ranks) const;

    const JobInfo& job_;
    Library library_;
};

} // namespace jobshell::openpmix
