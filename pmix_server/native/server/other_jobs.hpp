#pragma once

#include "pmix_server/exchange/exchange.hpp"
#include "pmix_server/native/shared/protocol.hpp"
#include "pmix_server/native/shared/store.hpp"

namespace jobshell::native {

// What a job's ranks on this node have learnt of other jobs. It outlasts those jobs for a while,
// since an MPI may first ask for a peer's address when it finds that peer's last message.
class OtherJobs {
public:
    explicit OtherJobs(Exchange& exchange) : exchange_(exchange) {}

    std::optional<Description> describe(const request::Describe& request);
    void keep(Proc owner, const StoreEntry& entry);
    Store::Found find(Proc owner, std::string_view key) const;
    bool is_on_this_node(Proc proc) const;
    void job_removed(const JobInfo& job);

private:
    struct Value {
        std::string bytes; // empty if they never left the owner's node
        uint64_t position = 0;
    };
    struct Job {
        std::optional<JobInfo> ended;
        std::map<std::pair<Rank, std::string>, std::map<uint8_t, Value>> values; // by audience
    };

    const JobInfo* info_of(JobId job) const;

    Exchange& exchange_;
    std::map<JobId, Job> jobs_;
    std::vector<JobId> ended_; // oldest first
};

} // namespace jobshell::native
