#pragma once

#include "pmix_server/exchange/exchange.hpp"
#include "pmix_server/native/server/caller.hpp"
#include "pmix_server/native/shared/store.hpp"

#include <unordered_map>

namespace jobshell::native {

// The shell's side of the Store: carries values between nodes, and holds Gets until their value
// is there.
class Values {
public:
    Values(Namespace& nspace, SharedMemory& memory);

    void share_topology();

    // What a group's local ranks have committed and other nodes may lack.
    std::string collect(const RankSet& group);
    // Every node has now been given all that the last collect() of the whole job returned.
    void mark_shared() { shared_lengths_ = collected_lengths_; }
    void import(std::string_view data);

    void get(const Caller& caller, const request::Get& request);
    void finish_fetch(const Fetched& answer);
    void fail_abandoned_gets();
    void list_waits(std::vector<Wait>& waits);

    void serve_fetch(const Fetch& request);
    // A rank has committed or ended.
    void retry_fetches(Rank owner);

private:
    struct RemoteLog {
        uint64_t last_record = 0;
        uint64_t length = 0;
    };
    struct OpenGet {
        Caller caller;
        request::Get request;
        std::unique_ptr<Timer> deadline;
    };

    Slot& slot_of(Rank rank) const;
    uint64_t export_log(Rank owner, uint64_t skipped, wire::Writer& writer);
    void close_get(uint64_t ticket, int status);

    Namespace& nspace_;
    SharedMemory& memory_;
    Store store_;
    uint64_t own_log_ = 0;
    bool has_topology_ = false;
    std::vector<uint64_t> collected_lengths_; // of local logs, by local rank
    std::vector<uint64_t> shared_lengths_;
    std::unordered_map<Rank, RemoteLog> remote_logs_;
    std::map<uint64_t, OpenGet> gets_; // by ticket
    uint64_t last_ticket_ = 0;
    std::map<Rank, std::vector<Fetch>> early_fetches_; // by owner
};

} // namespace jobshell::native
