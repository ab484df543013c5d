#pragma once

#include "pmix_server/exchange/exchange.hpp"
#include "pmix_server/openpmix/library.hpp"

namespace jobshell::openpmix {

// The embedded OpenPMIx server, with this node's part of the job registered in it.
class Server {
public:
    Server(Exchange& exchange, const std::string& library_path, void* hwloc_topology);

    Environment variables_for(Rank rank) const;

    // For the library's thread, while the first client connects.
    void share_topology(const std::string& xml) const;

    // Calls back on the loop with what a local rank has committed, whenever it has.
    void request_data(Rank owner, std::function<void(std::optional<std::string>)> on_data) const;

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
