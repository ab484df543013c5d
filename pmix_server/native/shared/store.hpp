#pragma once

#include "pmix_server/native/shared/memory.hpp"

#include <list>
#include <optional>
#include <string_view>

namespace jobshell::native {

constexpr size_t max_key_size = 511;
constexpr size_t max_payload_size = size_t{1} << 30;
constexpr size_t max_value_size = max_payload_size + 16; // with its type and length

// Who may read a value, as bits.
enum Audience : uint8_t { same_node = 1, other_nodes = 2, anyone = same_node | other_nodes };

struct StoreEntry {
    std::string_view key;
    std::string_view value;
    uint8_t audience = anyone;
    uint64_t position = 0; // among all that its owner has committed, from 1
};

// Committed values in shared memory. Each owner has a log and a hash table over it, with one writer
// for each Copy. The writer publishes with release stores and readers acquire, so nobody locks.
//
// A key's first value never changes, and is read in place. Later values alternate between two
// buffers, so that memory use follows the live data. Reading a later value makes a copy, which
// lasts until the next call.
class Store {
public:
    // The writer's state.
    struct Log {
        uint64_t last_record = 0;    // among keys' first values
        uint64_t last_rewritten = 0; // among keys that were put again
        uint64_t length = 0;         // the highest position

        static Log read(const Slot& slot);
        void publish(Slot& slot) const;
    };
    struct Found {
        bool exists = false;
        std::optional<std::string_view> value; // none if it is for another audience
    };

    // A Store reads both copies, and writes only `written`.
    explicit Store(SharedMemory& memory, Copy written = Copy::main)
        : memory_(memory), written_(written) {}

    // An entry with no position gets the next position. An entry older than its key's current value
    // is dropped.
    void append(uint32_t owner, Log& log, StoreEntry entry);
    // The same for a rank of another node, whose log is never sent on from here.
    void import(uint32_t owner, const StoreEntry& entry);
    Found find(uint32_t owner, std::string_view key, Audience reader);
    // Whether the key is in the published part of the log. The hash table may be ahead of the log.
    bool log_has(uint32_t owner, const Log& log, std::string_view key);
    // The values that are past a position, and have not been replaced.
    std::vector<StoreEntry> tail(uint32_t owner, const Log& log, uint64_t known);
    // Adds the keys that a copy has gained since the record `seen`, and advances `seen`.
    void list_new_keys(uint32_t owner, Copy copy, uint64_t& seen,
                       std::vector<std::string_view>& keys);

private:
    struct Header {
        uint64_t previous; // in the same list of the log
        uint64_t shadowed; // the record before this one with the same key
        uint64_t position;
        uint32_t value_size;
        uint16_t key_size;
        uint8_t audience;
        uint8_t rewritable; // the value is a Buffers
    };
    struct Buffers {
        std::atomic<uint64_t> current;
        std::atomic<uint64_t> spare;
    };
    // The value follows, in whole words.
    struct Buffer {
        std::atomic<uint64_t> position; // 0 while it is being written
        std::atomic<uint64_t> size;
        std::atomic<uint64_t> capacity;
    };
    struct Record {
        uint64_t offset;
        Header header;
        std::string_view key;
        char* value;
    };
    struct Table {
        std::atomic<uint64_t>* cells = nullptr;
        uint64_t capacity = 0;
    };

    void append(DirectoryEntry& directory, Log& log, const StoreEntry& entry);
    Record read(uint64_t offset);
    StoreEntry entry_of(const Record& record);
    uint64_t position_of(const Record& record);
    std::optional<Record> record_for(uint64_t newest, uint8_t audience);
    uint64_t write_record(Header header, const StoreEntry& entry);
    Buffer& buffer_at(uint64_t offset);
    std::atomic<uint64_t>* words_of(uint64_t buffer, uint64_t size);
    void rewrite(const Record& record, const StoreEntry& entry);
    Table table_at(uint64_t directory_word);
    uint64_t newest_record(uint32_t owner, std::string_view key, Copy copy = Copy::main);
    Table grow_table(DirectoryEntry& directory, Table old);
    std::atomic<uint64_t>& cell_for(Table table, std::string_view key, uint64_t& content);

    SharedMemory& memory_;
    Copy written_;
    std::list<std::string> copies_;
};

} // namespace jobshell::native
