#pragma once

#include "pmix_server/exchange/directives.hpp"
#include "pmix_server/exchange/job_info.hpp"
#include "pmix_server/native/client/channel.hpp"
#include "pmix_server/native/client/codec.hpp"
#include "pmix_server/native/shared/store.hpp"

namespace jobshell::native {

// Put, Commit and Get, as one rank sees them.
class KeyValues {
public:
    // A Get's result, or else what to ask the shell before looking again with find_fetched().
    using Lookup = std::variant<OwnedValue, request::Get>;

    KeyValues(SharedMemory& memory, Channel& channel, uint32_t job_size, Rank self);
    const JobInfo& job() const { return job_; }

    void put(pmix_scope_t scope, std::string_view key, const pmix_value_t& value);
    void store_internal(const pmix_proc_t* proc, std::string_view key, const pmix_value_t& value);
    void commit();
    Lookup find(const pmix_proc_t* proc, std::string_view key, const Directives& directives);
    OwnedValue find_fetched(const request::Get& request);

    // Keeps a value until Finalize, for a caller that only borrows it.
    pmix_value_t* lend(OwnedValue value);

private:
    struct Uncommitted {
        std::string key;
        std::string value;
        uint8_t audience;
    };
    using Private = std::map<std::string, std::string, std::less<>>;

    Rank rank_of(const pmix_proc_t* proc) const;
    const std::string* find_private(Rank rank, std::string_view key) const;
    std::optional<std::string_view> find_committed(Rank rank, std::string_view key);
    OwnedValue find_reserved(Rank rank, std::string_view key, const Directives& directives);

    std::mutex mutex_;
    Channel& channel_;
    Store store_;
    JobInfo job_;
    Rank self_;
    Slot& slot_;
    uint64_t log_;
    std::vector<Uncommitted> uncommitted_;
    std::map<Rank, Private> private_;
    std::map<std::string, OwnedValue> lent_; // by their encoding, so a repeated Get adds nothing
};

} // namespace jobshell::native
