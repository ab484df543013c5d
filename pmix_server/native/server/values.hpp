#pragma once

#include "pmix_server/native/server/other_jobs.hpp"
#include "pmix_server/native/server/pending_call.hpp"

#include <unordered_map>

namespace jobshell::native {

// The shell's side of the Store: it carries values between nodes and between jobs.
class Values {
public:
    Values(Namespace& nspace, SharedMemory& memory);

    OtherJobs& other_jobs() { return other_jobs_; }
    void share_topology();
    void share(std::string_view key, std::string_view value);

    // The values that a local rank has committed and that `readers` may lack.
    std::string collect(Rank rank, const ProcSet& readers);
    // The same for all local ranks, in a round of the whole-job fence.
    std::string collect_node(uint64_t round);
    void import(std::string_view data);

    void get(const PendingCall& caller, const request::Get& request);
    void serve_fetch(const Fetch& request);

private:
    Slot& slot_of(Rank rank) const;
    void reply_for_other_job(const PendingCall& caller, Proc owner, const std::string& key);

    Namespace& nspace_;
    SharedMemory& memory_;
    Store store_;
    Store::Log own_log_;
    bool has_topology_ = false;
    // For ranks of other nodes: the position up to which the main copy lacks no value.
    std::unordered_map<Rank, uint64_t> known_lengths_;
    OtherJobs other_jobs_;
};

} // namespace jobshell::native
