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

} // namespace

Store::Record Store::read(uint64_t offset) {
    Header header;
    std::memcpy(&header, memory_.at(offset, sizeof header), sizeof header);
    // Links only lead backwards, so every walk ends.
    if (offset == 0 || header.previous >= offset || header.shadowed >= offset ||
        header.key_size > max_key_size || header.value_size > max_value_size)
        throw Damaged();
    const char* key = memory_.at(offset + sizeof header, header.key_size + header.value_size);
    return {header,
            {{key, header.key_size},
             {key + header.key_size, header.value_size},
             static_cast<uint8_t>(header.audience)}};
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
            (content >> offset_bits == hash && read(content & offset_mask).entry.key == key))
            return cell;
    }
    throw Damaged();
}

// The old table stays as it is, for readers that are still in it.
Store::Table Store::grow_table(uint32_t owner, Table old) {
    const uint64_t capacity = std::max(first_capacity, old.capacity * 4);
    const uint64_t word = memory_.allocate(capacity * sizeof(uint64_t)) |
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
    memory_.directory_entry(owner).store(word, std::memory_order_release);
    return table;
}

uint64_t Store::append(uint32_t owner, uint64_t log, const Entry& entry) {
    const Header last = log == 0 ? Header{} : read(log).header;
    Table table = table_at(memory_.directory_entry(owner).load(std::memory_order_acquire));
    if (last.distinct_keys >= table.capacity / 2)
        table = grow_table(owner, table);
    uint64_t content = 0;
    std::atomic<uint64_t>& cell = cell_for(table, entry.key, content);

    const Header header{log,
                        content & offset_mask,
                        last.log_length + 1,
                        last.distinct_keys + (content == 0 ? 1 : 0),
                        static_cast<uint32_t>(entry.value.size()),
                        static_cast<uint16_t>(entry.key.size()),
                        entry.audience};
    const uint64_t size = sizeof header + entry.key.size() + entry.value.size();
    const uint64_t offset = memory_.allocate(size);
    char* bytes = memory_.at(offset, size);
    std::memcpy(bytes, &header, sizeof header);
    std::copy(entry.value.begin(), entry.value.end(),
              std::copy(entry.key.begin(), entry.key.end(), bytes + sizeof header));
    cell.store(hash_of(entry.key) << offset_bits | offset, std::memory_order_release);
    return offset;
}

uint64_t Store::newest_record(uint32_t owner, std::string_view key) {
    const Table table = table_at(memory_.directory_entry(owner).load(std::memory_order_acquire));
    uint64_t content = 0;
    if (table.capacity > 0)
        cell_for(table, key, content);
    return content & offset_mask;
}

bool Store::log_has(uint32_t owner, uint64_t log, std::string_view key) {
    uint64_t offset = newest_record(owner, key);
    while (offset > log)
        offset = read(offset).header.shadowed;
    return offset != 0;
}

Store::Found Store::find(uint32_t owner, std::string_view key, Audience reader) {
    const uint64_t newest = newest_record(owner, key);
    // A key may have one value for this node and another for the rest.
    for (uint64_t offset = newest; offset != 0;) {
        const Record record = read(offset);
        if ((record.entry.audience & reader) != 0)
            return {true, record.entry.value};
        offset = record.header.shadowed;
    }
    return {newest != 0, std::nullopt};
}

Store::Tail Store::tail(uint64_t log, uint64_t skipped) {
    Tail result;
    result.log_length = log == 0 ? 0 : read(log).header.log_length;
    for (uint64_t length = result.log_length; length > skipped; --length) {
        const Record record = read(log);
        if (record.header.log_length != length)
            throw Damaged();
        result.entries.push_back(record.entry);
        log = record.header.previous;
    }
    std::reverse(result.entries.begin(), result.entries.end());
    return result;
}

} // namespace jobshell::native
