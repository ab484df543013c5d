#pragma once

#include "pmix_server/native/shared/memory.hpp"

#include <optional>
#include <string_view>

namespace jobshell::native {

constexpr size_t max_key_size = 511;
constexpr size_t max_payload_size = size_t{1} << 30;
constexpr size_t max_value_size = max_payload_size + 16; // with its type and length

// Who may read a value, as bits.
enum Audience : uint8_t { same_node = 1, other_nodes = 2, anyone = same_node | other_nodes };

struct Entry {
    std::string_view key;
    std::string_view value;
    uint8_t audience = anyone;
    static auto fields(auto& self) { return std::tie(self.key, self.value, self.audience); }
};

// Committed values in shared memory. Each owner has an append-only log and a hash table over it,
// with one writer: the rank itself, or the shell for a rank of another node. The writer publishes
// with release stores and readers acquire, so nobody locks.
class Store {
public:
    struct Found {
        bool exists = false;
        std::optional<std::string_view> value; // none if it is for another audience
    };
    struct Tail {
        std::vector<Entry> entries; // oldest first
        uint64_t log_length = 0;
    };

    explicit Store(SharedMemory& memory) : memory_(memory) {}

    // A log is named by its last record, 0 if it is empty. Returns the new last record.
    uint64_t append(uint32_t owner, uint64_t log, const Entry& entry);
    Found find(uint32_t owner, std::string_view key, Audience reader);
    // Whether the key is in the log as far as that record. Its table may be further along.
    bool log_has(uint32_t owner, uint64_t log, std::string_view key);
    // The entries after the first `skipped`.
    Tail tail(uint64_t log, uint64_t skipped);

private:
    struct Header {
        uint64_t previous; // in the log
        uint64_t shadowed; // the record before this one with the same key
        uint32_t log_length;
        uint32_t distinct_keys;
        uint32_t value_size;
        uint16_t key_size;
        uint16_t audience;
    };
    struct Record {
        Header header;
        Entry entry;
    };
    struct Table {
        std::atomic<uint64_t>* cells = nullptr;
        uint64_t capacity = 0;
    };

    Record read(uint64_t offset);
    Table table_at(uint64_t directory_word);
    uint64_t newest_record(uint32_t owner, std::string_view key);
    Table grow_table(uint32_t owner, Table old);
    std::atomic<uint64_t>& cell_for(Table table, std::string_view key, uint64_t& content);

    SharedMemory& memory_;
};

} // namespace jobshell::native
