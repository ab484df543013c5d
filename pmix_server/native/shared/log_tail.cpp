#include "pmix_server/native/shared/log_tail.hpp"

#include "pmix_server/native/shared/barrier.hpp"

namespace jobshell::native {

bool write_log_tail(Store& store, Proc owner, const Store::Log& log, uint64_t after,
                    Audience readers, wire::Writer& writer, size_t limit) {
    LogTail tail{owner, after, log.length};
    tail.entries = store.tail(owner.rank, log, after);
    size_t size = writer.bytes.size();
    for (StoreEntry& entry : tail.entries) {
        if ((entry.audience & readers) == 0)
            entry.value = {};
        size += entry.value.size();
    }
    if (size <= limit && !tail.entries.empty())
        writer.put(tail);
    return size <= limit;
}

// Nodes may get one round's data from a rank and from the shell, at different times. Both copies
// hold at least the log as it was on entry, so only that much counts as shared. The rank's arrival
// publishes these stores.
void mark_unshared(const SharedMemory& memory, uint32_t local_rank, uint64_t round) {
    constexpr auto relaxed = std::memory_order_relaxed;
    Slot& slot = memory.slot(local_rank);
    const LogSpan& before = slot.unshared[(round - 1) % 2];
    const auto& shared = Barrier(memory).collects(round - 1) ? before.end : before.after;
    slot.unshared[round % 2].after.store(shared.load(relaxed), relaxed);
    slot.unshared[round % 2].end.store(slot.log_length.load(relaxed), relaxed);
}

// Takes the older of the two rounds, since another node may still be waiting for the previous
// round's data.
uint64_t shared_length(const Slot& slot) {
    return std::min(slot.unshared[0].after.load(), slot.unshared[1].after.load());
}

std::optional<std::string> collect_node(Store& store, const SharedMemory& memory,
                                        const JobInfo& job, uint64_t round, size_t limit) {
    wire::Writer writer;
    uint32_t local_rank = 0;
    for (const Rank rank : job.layout.ranks_on(job.node)) {
        const Slot& slot = memory.slot(local_rank++);
        if (!write_log_tail(store, {job.id, rank}, Store::Log::read(slot),
                            slot.unshared[round % 2].after, other_nodes, writer, limit) ||
            writer.bytes.size() > limit)
            return std::nullopt;
    }
    return std::move(writer.bytes);
}

} // namespace jobshell::native
