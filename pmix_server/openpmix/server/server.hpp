#pragma once

#include "pmix_server/openpmix/library.hpp"
#include "pmix_server/openpmix/messages.hpp"

namespace jobshell::openpmix {

// The OpenPMIx server, with a namespace for each job that the shell knows.
class Server {
public:
    explicit Server(const down::Start& start);

    void add_job(JobInfo job) const;
    void remove_job(const std::string& name_space) const;
    void complete(down::Complete result) const;
    void request_data(const down::RequestData& request) const;
    void notify(const down::Notify& order) const;

    // Waits until the library has handled all requests, and has reported the clients that it lost.
    void flush() const;

private:
    void register_namespace(const JobInfo& job) const;
    void register_clients(const JobInfo& job) const;
    bool has_key(const pmix_proc_t& owner, const std::string& key) const;
    void on_library_thread(std::function<void()> work) const;

    Library library_;
    std::string topology_xml_;
    std::string old_topology_xml_;
};

} // namespace jobshell::openpmix
