#pragma once

#include "support/error.hpp"
#include "support/fd.hpp"
#include "support/layout.hpp"

#include <atomic>
#include <memory>

namespace jobshell::native {

// Any task can write anywhere in the shared memory, so all that is read from it is checked.
class Damaged : public Error {
public:
    Damaged() : Error("the job's shared memory is damaged") {}
};

constexpr size_t line_size = 128; // POWER's cache line, and x86 fetches its lines in pairs

struct Control {
    alignas(line_size) std::atomic<uint64_t> magic;
    std::atomic<uint64_t> heap_end;
    alignas(line_size) std::atomic<uint64_t> arrivals; // in whole-job fences, ever
    std::atomic<uint64_t> collecting_round;            // the latest that was asked to collect data
    alignas(line_size) std::atomic<uint32_t> released; // a futex; see Barrier
    alignas(line_size) std::atomic<uint32_t> sleepers;
};

// What a local rank publishes about itself.
struct alignas(line_size) Slot {
    std::atomic<uint64_t> entered_round;
    std::atomic<uint64_t> counted_round; // the same, but only while `arrivals` surely includes it
    std::atomic<uint32_t> timed;         // it gives up on that round by itself
    std::atomic<uint32_t> watched;       // the shell wants to hear of its next Commit
    std::atomic<uint64_t> last_record;   // this and the rest are its Store::Log
    std::atomic<uint64_t> last_rewritten;
    std::atomic<uint64_t> distinct_keys;
    std::atomic<uint64_t> log_length;
};

// A node's shared memory: the control block, the slots, a word for each rank of the job, then a
// heap that only grows. The fixed part is for any thread, the heap for one at a time.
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
    std::atomic<uint64_t>& directory_entry(uint32_t owner) const { return directory_[owner]; }
    void check() const;

    // Zeroed and 8-byte aligned, from a region that no other process appends to.
    uint64_t allocate(uint64_t size);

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
    std::atomic<uint64_t>* directory_;
    uint64_t region_next_ = 0;
    uint64_t region_end_ = 0;
    uint64_t region_size_ = 0;
};

} // namespace jobshell::native
