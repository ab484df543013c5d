#pragma once

#include "pmix_server/exchange/directives.hpp"
#include "pmix_server/exchange/job_info.hpp"
#include "pmix_server/native/client/codec.hpp"
#include "pmix_server/native/client/dynamic_jobs.hpp"
#include "pmix_server/native/client/key_index.hpp"
#include "pmix_server/native/shared/direct_round.hpp"

namespace jobshell::native {

// Throws for one that is null, empty or too long.
std::string_view checked_key(const char* key);

// Put, Commit and Get, as one rank sees them.
class KeyValues {
public:
    // A Get's result, or else what to ask the shell before looking again with find_fetched().
    using Lookup = std::variant<OwnedValue, request::Get>;

    KeyValues(SharedMemory& memory, Channel& channel, uint32_t job_size, Rank self);
    const JobInfo& job() const { return job_; }
    Jobs& jobs() { return jobs_; }

    void put(pmix_scope_t scope, std::string_view key, const pmix_value_t& value);
    void store_internal(const pmix_proc_t* proc, std::string_view key, const pmix_value_t& value);
    void commit();
    void note_mpi(const Directives& model);
    bool shows_process_sets() const { return shows_process_sets_; }
    // Encoded values that a Get finds when it gives the group's context id.
    void commit_for_group(uint64_t context_id, const std::map<std::string, std::string>& values);
    Lookup find(const pmix_proc_t* proc, std::string_view key, const Directives& directives);
    OwnedValue find_fetched(const request::Get& request, const Reply& reply);

    // For the rank that leads its node through a direct fence.
    DirectRoutes direct_routes();
    std::optional<std::string> collect_node(uint64_t round, size_t limit);
    void import(std::string_view data);

    // Keeps a value until Finalize, for a caller that only borrows it.
    pmix_value_t* lend(OwnedValue value);

private:
    struct Uncommitted {
        std::string value;
        uint8_t audience;
    };
    using Private = std::map<std::string, std::string, std::less<>>;

    void publish_log();
    request::Get::Effort effort_for(std::string_view key, const Directives& directives) const;
    Lookup find_in_own_job(Rank rank, std::string_view key, const Directives& directives);
    Lookup find_in_other_job(const pmix_proc_t& proc, std::string_view key,
                             const Directives& directives);
    const std::string* find_private(Rank rank, std::string_view key) const;
    std::optional<std::string_view> find_committed(Rank rank, std::string_view key);
    std::optional<OwnedValue> find_reserved(const JobInfo& job, Rank rank, std::string_view key,
                                            const Directives& directives) const;

    std::mutex mutex_;
    Channel& channel_;
    SharedMemory& memory_;
    Store store_;
    KeyIndex index_;
    JobInfo job_;
    Rank self_;
    Jobs jobs_;
    std::atomic<bool> is_mpi_ = false;
    std::atomic<bool> shows_process_sets_ = true;
    Slot& slot_;
    Store::Log log_;
    // For each key, the latest value for each audience, oldest first.
    std::map<std::string, std::vector<Uncommitted>, std::less<>> uncommitted_;
    std::map<Rank, Private> private_;
    std::map<std::string, OwnedValue> lent_; // by their encoding, so a repeated Get adds nothing
};

} // namespace jobshell::native
