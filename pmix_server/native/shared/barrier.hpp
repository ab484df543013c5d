#pragma once

#include "pmix_server/native/shared/memory.hpp"

#include <chrono>

namespace jobshell::native {

// The whole-job fence among a node's ranks: a counter of arrivals and a futex that counts the
// rounds released. Rounds count from 1.
class Barrier {
public:
    using Clock = std::chrono::steady_clock;
    enum class Outcome { waiting, released, abandoned };

    // How a rank passes the first moments of a wait, before it sleeps.
    enum class Pace : uint8_t {
        spin,  // every rank has a CPU
        yield, // ranks share CPUs, or the shell needs one to hear from other nodes
        sleep, // as for yield, but with so few ranks that waking them is cheaper
    };

    explicit Barrier(const SharedMemory& memory, Pace pace = Pace::yield)
        : memory_(memory), control_(memory.control()), pace_(pace) {}

    // Whether this was the round's last arrival on this node.
    bool arrive(uint32_t local_rank, uint64_t round, bool collect, bool timed);
    // Withdraws an arrival, unless all of the node's other ranks have arrived.
    bool withdraw(uint32_t local_rank, uint64_t round);
    bool all_arrived(uint64_t round) const; // true also once the round is released
    bool collects(uint64_t round) const;
    // Throws Damaged if the counter has been overwritten, which would leave a fence waiting for
    // nobody.
    void check_counter() const;

    Outcome state(uint64_t round) const;
    bool is_abandoned() const;
    bool is_released(uint64_t round) const;
    // Spins or yields for a moment, as the Pace says. One thread at a time.
    Outcome wait_briefly(uint64_t round);
    // May return early.
    Outcome sleep(uint64_t round, Clock::duration longest);

    // Does nothing if the round has been released: a rank and the shell may both try.
    void release(uint64_t round);
    void abandon();
    void wake_sleepers();

private:
    void note_slow_yield(Clock::time_point now, Clock::duration lost);

    const SharedMemory& memory_;
    Control& control_;
    Pace pace_;
    Clock::time_point no_yield_until_;
    int yield_penalty_ = 1;
};

} // namespace jobshell::native
