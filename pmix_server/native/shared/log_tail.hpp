#pragma once

#include "pmix_server/exchange/job_info.hpp"
#include "pmix_server/native/shared/store.hpp"
#include "support/wire.hpp"

namespace jobshell::native {

// The end of a rank's log, as it crosses the network. A fence's data is a sequence of LogTails.
struct LogTail {
    Proc owner;
    uint64_t after = 0;
    uint64_t length = 0;
    std::vector<StoreEntry> entries;
};

// Writes nothing if the log has nothing new. Values that are not for `readers` are left empty.
// False, and nothing is written, if the values would take `writer` past `limit`.
bool write_log_tail(Store& store, Proc owner, const Store::Log& log, uint64_t after,
                    Audience readers, wire::Writer& writer, size_t limit = SIZE_MAX);

// A rank calls this before it enters a round of the whole-job fence across nodes.
void mark_unshared(const SharedMemory& memory, uint32_t local_rank, uint64_t round);

// A position up to which every node has the rank's log.
uint64_t shared_length(const Slot& slot);

// The node's contribution to a collecting round that all its ranks have entered, or nothing if that
// exceeds `limit` bytes. It still works once the node is in the next round.
std::optional<std::string> collect_node(Store& store, const SharedMemory& memory,
                                        const JobInfo& job, uint64_t round,
                                        size_t limit = SIZE_MAX);

} // namespace jobshell::native
