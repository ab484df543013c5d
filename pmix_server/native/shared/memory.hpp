#pragma once

#include "support/error.hpp"
#include "support/fd.hpp"
#include "support/layout.hpp"

#include <array>
#include <atomic>
#include <memory>

namespace jobshell::native {

// Any task can write anywhere in the shared memory, so all that is read from it is checked.
class Damaged : public Error {
public:
    Damaged() : Error("the job's shared memory is damaged") {}
};

constexpr size_t line_size = 128; // POWER's cache line, and x86 fetches its lines in pairs

// The part of the heap that one writer allocates from, so that its offsets only grow.
struct Region {
    std::atomic<uint64_t> next;
    std::atomic<uint64_t> end;
    std::atomic<uint64_t> usual_size;
};

struct Control {
    alignas(line_size) std::atomic<uint64_t> magic;
    std::atomic<uint64_t> heap_end;
    alignas(line_size) std::atomic<uint64_t> arrivals; // the total, over all whole-job fences
    // The latest even round and the latest odd round.
    std::array<std::atomic<uint64_t>, 2> collecting_rounds;
    alignas(line_size) std::atomic<uint32_t> released; // a futex; see Barrier
    alignas(line_size) std::atomic<uint32_t> sleepers;

    // The rest is for a job of several nodes.
    alignas(line_size) std::atomic<uint64_t> first_direct_round; // 0 until the shells have agreed
    std::atomic<uint64_t> round_for_shell; // a rank sets this, and then wakes the shell
    std::atomic<uint64_t> relayed_round;   // the latest round that a node asked the shells to relay
    std::atomic<uint64_t> pause_end;       // no round before this is tried directly
    std::atomic<uint64_t> pause_length;
    alignas(line_size) Region direct_region; // passes from one leader to the next
};

// A part of a rank's log, as positions.
struct LogSpan {
    std::atomic<uint64_t> after;
    std::atomic<uint64_t> end;
};

// What a local rank publishes about itself.
struct alignas(line_size) Slot {
    std::atomic<uint64_t> entered_round;
    // Like entered_round, but only while `arrivals` surely counts it.
    std::atomic<uint64_t> counted_round;
    std::atomic<uint32_t> timed;       // the rank's wait in that round has a timeout
    std::atomic<uint32_t> watched;     // the shell wants a notice of the rank's next Commit
    std::atomic<uint64_t> last_record; // this and the rest are the rank's Store::Log
    std::atomic<uint64_t> last_rewritten;
    std::atomic<uint64_t> log_length;
    std::array<LogSpan, 2>
        unshared; // what other nodes lacked at the latest even round, and the latest odd
};

// Where the Store finds one copy of one owner's values.
struct DirectoryEntry {
    std::atomic<uint64_t> table;
    std::atomic<uint64_t> last_record;
    std::atomic<uint64_t> distinct_keys;
};

// An owner's values are in two copies, so that each copy has one writer.
enum class Copy : uint8_t {
    main,   // written by the rank itself, or by the shell for a rank of another node
    direct, // written by the rank that leads its node through a direct fence
};

// A node's shared memory: the control block, the slots, the directory of the job's ranks, then a
// heap that only grows. Any thread may use the fixed part, but only one at a time the heap.
class SharedMemory {
public:
    static constexpr uint64_t max_size = uint64_t{64} << 30;

    static SharedMemory create(uint32_t local_size, uint32_t job_size);
    SharedMemory(Fd file, uint32_t local_size, uint32_t job_size);

    int fd() const { return file_.get(); }
    uint32_t local_size() const { return local_size_; }
    Control& control() const { return *control_; }
    Slot& slot(uint32_t local_rank) const { return slots_[local_rank]; }
    // Index job_size, one past the ranks, belongs to the shell.
    DirectoryEntry& directory_entry(uint32_t owner, Copy copy = Copy::main) const {
        return directory_[2 * owner + static_cast<uint32_t>(copy)];
    }
    void check() const;

    // Zeroed and 8-byte aligned, from a region that no other process appends to meanwhile.
    uint64_t allocate(uint64_t size, Copy copy = Copy::main);

    // Pointers stay valid for the object's life.
    char* at(uint64_t offset, uint64_t size) {
        if (offset % 8 != 0 || offset > known_size_ || size > known_size_ - offset)
            catch_up(offset, size);
        return mappings_.back().get() + offset;
    }

private:
    struct Unmap {
        size_t size;
        void operator()(char* start) const;
    };

    void catch_up(uint64_t offset, uint64_t size);

    Fd file_;
    uint32_t local_size_;
    uint64_t known_size_ = 0;
    std::vector<std::unique_ptr<char, Unmap>> mappings_; // each covers more than the one before
    Control* control_;
    Slot* slots_;
    DirectoryEntry* directory_;
    std::unique_ptr<Region> own_region_ = std::make_unique<Region>();
};

} // namespace jobshell::native
