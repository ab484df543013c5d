#pragma once

#include "pmix_server/native/server/caller.hpp"
#include "pmix_server/native/server/other_jobs.hpp"

#include <unordered_map>

namespace jobshell::native {

// The shell's side of the Store: it carries values between nodes and between jobs.
class Values {
public:
    Values(Namespace& nspace, SharedMemory& memory);

    OtherJobs& other_jobs() { return other_jobs_; }
    void share_topology();

    // What a local rank has committed, and these processes may lack.
    std::string collect(Rank rank, const ProcSet& readers);
    // The same for all local ranks, and the job's other nodes.
    std::string collect_all();
    // Every node has now been given all that the last collect_all() returned.
    void mark_shared() { shared_lengths_ = collected_lengths_; }
    void import(std::string_view data);

    void get(const Caller& caller, const request::Get& request);
    void serve_fetch(const Fetch& request);

private:
    struct RemoteLog {
        Store::Log log;
        uint64_t known = 0; // no value up to this position is missing
    };

    Slot& slot_of(Rank rank) const;
    void export_log(Rank owner, const Store::Log& log, uint64_t known, Audience readers,
                    wire::Writer& writer);
    void reply_for_other_job(const Caller& caller, Proc owner, const std::string& key);

    Namespace& nspace_;
    SharedMemory& memory_;
    Store store_;
    Store::Log own_log_;
    bool has_topology_ = false;
    std::vector<uint64_t> collected_lengths_; // of local logs, by local rank
    std::vector<uint64_t> shared_lengths_;
    std::unordered_map<Rank, RemoteLog> remote_logs_;
    OtherJobs other_jobs_;
};

} // namespace jobshell::native
