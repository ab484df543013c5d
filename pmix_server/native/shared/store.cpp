#include "pmix_server/native/shared/store.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace jobshell::native {
namespace {

// Cells and directory words hold an offset in their low bits. Above it, a cell has its key's hash
// and a directory word the logarithm of its table's capacity.
constexpr unsigned offset_bits = 36;
constexpr uint64_t offset_mask = (uint64_t{1} << offset_bits) - 1;
static_assert(SharedMemory::max_size <= offset_mask + 1);

constexpr uint64_t first_capacity = 32;

// Spelled out, since the shell and the client need not share a C++ library.
uint64_t hash_of(std::string_view key) {
    uint64_t hash = 0xcbf29ce484222325;
    for (const char letter : key)
        hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
    return (hash * 0x9e3779b97f4a7c15) >> offset_bits;
}

constexpr uint64_t word_size = sizeof(uint64_t);

uint64_t words_in(uint64_t size) {
    return (size + word_size - 1) / word_size;
}

} // namespace

// The length is written last and read first, so the lists hold at least that much.
Store::Log Store::Log::read(const Slot& slot) {
    Log log;
    log.length = slot.log_length.load();
    log.last_record = slot.last_record.load(std::memory_order_acquire);
    log.last_rewritten = slot.last_rewritten.load(std::memory_order_acquire);
    return log;
}

void Store::Log::publish(Slot& slot) const {
    slot.last_rewritten.store(last_rewritten, std::memory_order_release);
    slot.last_record.store(last_record, std::memory_order_release);
    slot.log_length.store(length);
}

// A record is its header, its value and its key.
Store::Record Store::read(uint64_t offset) {
    Header header;
    std::memcpy(&header, memory_.at(offset, sizeof header), sizeof header);
    // Links only lead backwards, so every walk ends.
    if (offset == 0 || header.previous >= offset || header.shadowed >= offset ||
        header.key_size > max_key_size || header.value_size > max_value_size ||
        (header.rewritable != 0 && header.value_size != sizeof(Buffers)))
        throw Damaged();
    char* value = memory_.at(offset + sizeof header, header.value_size + header.key_size);
    return {offset, header, std::string_view(value + header.value_size, header.key_size), value};
}

Store::Buffer& Store::buffer_at(uint64_t offset) {
    return *reinterpret_cast<Buffer*>(memory_.at(offset, sizeof(Buffer)));
}

std::atomic<uint64_t>* Store::words_of(uint64_t buffer, uint64_t size) {
    if (size > max_value_size)
        throw Damaged();
    return reinterpret_cast<std::atomic<uint64_t>*>(
        memory_.at(buffer + sizeof(Buffer), words_in(size) * word_size));
}

// The writer fills the spare buffer and then swaps the two, so a writer that dies leaves a whole
// value.
void Store::rewrite(const Record& record, const StoreEntry& entry) {
    auto& buffers = *reinterpret_cast<Buffers*>(record.value);
    const uint64_t size = entry.value.size();
    uint64_t offset = buffers.spare.load(std::memory_order_relaxed);
    const uint64_t capacity =
        offset == 0 ? 0 : buffer_at(offset).capacity.load(std::memory_order_relaxed);
    if (offset == 0 || capacity < size) {
        const uint64_t room = std::max(size, std::min<uint64_t>(capacity * 2, max_value_size));
        offset = memory_.allocate(sizeof(Buffer) + room, written_);
        buffer_at(offset).capacity.store(room, std::memory_order_relaxed);
    }
    Buffer& buffer = buffer_at(offset);
    buffer.position.store(0, std::memory_order_relaxed);
    buffer.size.store(size, std::memory_order_release);
    std::atomic<uint64_t>* words = words_of(offset, size);
    for (uint64_t index = 0; index < words_in(size); ++index) {
        uint64_t word = 0;
        entry.value.copy(reinterpret_cast<char*>(&word), word_size, index * word_size);
        words[index].store(word, std::memory_order_release);
    }
    buffer.position.store(entry.position, std::memory_order_release);
    buffers.spare.store(buffers.current.exchange(offset, std::memory_order_release),
                        std::memory_order_relaxed);
}

// A copy is valid if its buffer was current, with the same position, before and after the copying.
StoreEntry Store::entry_of(const Record& record) {
    if (record.header.rewritable == 0)
        return {record.key, std::string_view(record.value, record.header.value_size),
                record.header.audience, record.header.position};
    constexpr int most_empty_looks = 1000; // the current buffer is never being written
    const auto& buffers = *reinterpret_cast<const Buffers*>(record.value);
    std::string& copy = copies_.emplace_back();
    for (int empty_looks = 0; empty_looks < most_empty_looks;) {
        const uint64_t offset = buffers.current.load(std::memory_order_acquire);
        const Buffer& buffer = buffer_at(offset);
        const uint64_t position = buffer.position.load(std::memory_order_acquire);
        empty_looks = position == 0 ? empty_looks + 1 : 0;
        if (position == 0)
            continue;
        const uint64_t size = buffer.size.load(std::memory_order_acquire);
        const std::atomic<uint64_t>* words = words_of(offset, size);
        copy.resize(words_in(size) * word_size);
        for (uint64_t index = 0; index < words_in(size); ++index) {
            const uint64_t word = words[index].load(std::memory_order_acquire);
            std::memcpy(&copy[index * word_size], &word, word_size);
        }
        if (buffers.current.load(std::memory_order_acquire) == offset &&
            buffer.position.load(std::memory_order_relaxed) == position)
            return {record.key, std::string_view(copy).substr(0, size), record.header.audience,
                    position};
    }
    throw Damaged();
}

// A buffer that is being rewritten has no position, and counts as newer than any other.
uint64_t Store::position_of(const Record& record) {
    if (record.header.rewritable == 0)
        return record.header.position;
    const auto& buffers = *reinterpret_cast<const Buffers*>(record.value);
    const uint64_t position = buffer_at(buffers.current.load(std::memory_order_acquire))
                                  .position.load(std::memory_order_acquire);
    return position != 0 ? position : UINT64_MAX;
}

std::optional<Store::Record> Store::record_for(uint64_t newest, uint8_t audience) {
    for (uint64_t offset = newest; offset != 0;) {
        const Record record = read(offset);
        if (record.header.audience == audience)
            return record;
        offset = record.header.shadowed;
    }
    return std::nullopt;
}

Store::Table Store::table_at(uint64_t directory_word) {
    if (directory_word == 0)
        return {};
    if (directory_word >> offset_bits >= offset_bits)
        throw Damaged();
    const uint64_t capacity = uint64_t{1} << (directory_word >> offset_bits);
    char* cells = memory_.at(directory_word & offset_mask, capacity * sizeof(uint64_t));
    return {reinterpret_cast<std::atomic<uint64_t>*>(cells), capacity};
}

// The key's cell, or the empty one where it belongs.
std::atomic<uint64_t>& Store::cell_for(Table table, std::string_view key, uint64_t& content) {
    const uint64_t hash = hash_of(key);
    for (uint64_t probe = 0; probe < table.capacity; ++probe) {
        std::atomic<uint64_t>& cell = table.cells[(hash + probe) & (table.capacity - 1)];
        content = cell.load(std::memory_order_acquire);
        if (content == 0 ||
            (content >> offset_bits == hash && read(content & offset_mask).key == key))
            return cell;
    }
    throw Damaged();
}

// The old table stays as it is, for readers that are still in it.
Store::Table Store::grow_table(DirectoryEntry& directory, Table old) {
    const uint64_t capacity = std::max(first_capacity, old.capacity * 4);
    const uint64_t word = memory_.allocate(capacity * sizeof(uint64_t), written_) |
                          static_cast<uint64_t>(std::countr_zero(capacity)) << offset_bits;
    const Table table = table_at(word);
    for (uint64_t index = 0; index < old.capacity; ++index) {
        const uint64_t content = old.cells[index].load(std::memory_order_relaxed);
        for (uint64_t probe = 0; content != 0 && probe < capacity; ++probe) {
            auto& cell = table.cells[((content >> offset_bits) + probe) & (capacity - 1)];
            if (cell.load(std::memory_order_relaxed) == 0) {
                cell.store(content, std::memory_order_relaxed);
                break;
            }
        }
    }
    directory.table.store(word, std::memory_order_release);
    return table;
}

uint64_t Store::write_record(Header header, const StoreEntry& entry) {
    header.position = entry.position;
    header.value_size = header.rewritable != 0 ? sizeof(Buffers) : entry.value.size();
    header.key_size = entry.key.size();
    header.audience = entry.audience;
    const uint64_t size = sizeof header + header.value_size + header.key_size;
    const uint64_t offset = memory_.allocate(size, written_);
    char* bytes = memory_.at(offset, size);
    std::memcpy(bytes, &header, sizeof header);
    entry.key.copy(bytes + sizeof header + header.value_size, header.key_size);
    if (header.rewritable != 0)
        rewrite(read(offset), entry);
    else
        entry.value.copy(bytes + sizeof header, header.value_size);
    return offset;
}

void Store::append(uint32_t owner, Log& log, StoreEntry entry) {
    if (entry.position == 0)
        entry.position = log.length + 1;
    append(memory_.directory_entry(owner, written_), log, entry);
}

void Store::import(uint32_t owner, const StoreEntry& entry) {
    DirectoryEntry& directory = memory_.directory_entry(owner, written_);
    Log log{.last_record = directory.last_record.load(std::memory_order_acquire)};
    append(directory, log, entry);
}

void Store::append(DirectoryEntry& directory, Log& log, const StoreEntry& entry) {
    Table table = table_at(directory.table.load(std::memory_order_acquire));
    const uint64_t distinct_keys = directory.distinct_keys.load(std::memory_order_relaxed);
    if (distinct_keys >= table.capacity / 2)
        table = grow_table(directory, table);
    uint64_t content = 0;
    std::atomic<uint64_t>& cell = cell_for(table, entry.key, content);
    const uint64_t newest = content & offset_mask;

    const std::optional<Record> old = record_for(newest, entry.audience);
    if (old && position_of(*old) >= entry.position)
        return;
    if (old && old->header.rewritable != 0) {
        rewrite(*old, entry);
    } else {
        uint64_t& last = old ? log.last_rewritten : log.last_record;
        last = write_record({.previous = last, .shadowed = newest, .rewritable = old.has_value()},
                            entry);
        cell.store(hash_of(entry.key) << offset_bits | last, std::memory_order_release);
        directory.distinct_keys.store(distinct_keys + (newest == 0 ? 1 : 0),
                                      std::memory_order_relaxed);
        directory.last_record.store(log.last_record, std::memory_order_release);
    }
    log.length = std::max(log.length, entry.position);
}

uint64_t Store::newest_record(uint32_t owner, std::string_view key, Copy copy) {
    const Table table =
        table_at(memory_.directory_entry(owner, copy).table.load(std::memory_order_acquire));
    uint64_t content = 0;
    if (table.capacity > 0)
        cell_for(table, key, content);
    return content & offset_mask;
}

bool Store::log_has(uint32_t owner, const Log& log, std::string_view key) {
    uint64_t offset = newest_record(owner, key);
    while (offset > log.last_record)
        offset = read(offset).header.shadowed;
    return offset != 0;
}

Store::Found Store::find(uint32_t owner, std::string_view key, Audience reader) {
    copies_.clear();
    bool exists = false;
    // A key may have one value for this node and another for the rest.
    std::optional<Record> best;
    for (const Copy copy : {Copy::main, Copy::direct}) {
        for (uint64_t offset = newest_record(owner, key, copy); offset != 0;) {
            const Record record = read(offset);
            if ((record.header.audience & reader) != 0 &&
                (!best || position_of(record) > position_of(*best)))
                best = record;
            offset = record.header.shadowed;
            exists = true;
        }
    }
    if (!best)
        return {exists, std::nullopt};
    return {true, entry_of(*best).value};
}

std::vector<StoreEntry> Store::tail(uint32_t owner, const Log& log, uint64_t known) {
    copies_.clear();
    // A newer record replaces an older one only once it is in the log, since only then is it sent.
    const auto is_replaced = [&](const Record& first) {
        const auto newest = record_for(newest_record(owner, first.key), first.header.audience);
        return newest && newest->offset != first.offset && newest->offset <= log.last_rewritten;
    };
    std::vector<StoreEntry> entries;
    for (uint64_t offset = log.last_record; offset != 0;) {
        const Record record = read(offset);
        if (record.header.position <= known)
            break;
        if (log.last_rewritten == 0 || !is_replaced(record))
            entries.push_back(entry_of(record));
        offset = record.header.previous;
    }
    for (uint64_t offset = log.last_rewritten; offset != 0;) {
        const Record record = read(offset);
        if (position_of(record) > known)
            entries.push_back(entry_of(record));
        offset = record.header.previous;
    }
    return entries;
}

void Store::list_new_keys(uint32_t owner, Copy copy, uint64_t& seen,
                          std::vector<std::string_view>& keys) {
    const uint64_t last =
        memory_.directory_entry(owner, copy).last_record.load(std::memory_order_acquire);
    for (uint64_t offset = last; offset > seen;) {
        const Record record = read(offset);
        keys.push_back(record.key);
        offset = record.header.previous;
    }
    seen = last;
}

} // namespace jobshell::native
