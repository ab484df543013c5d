#include "pmix_server/native/shared/barrier.hpp"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>

namespace jobshell::native {
namespace {

using namespace std::chrono_literals;

// The futex holds twice the number of released rounds, which may wrap, and this flag.
constexpr uint32_t abandoned_bit = 1;
constexpr uint32_t one_round = 2;

constexpr int spins = 200;
constexpr int highest_yield_penalty = 64;

void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__powerpc64__)
    asm volatile("or 1,1,1; or 2,2,2"); // lends the core to its other hardware threads
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
}

int32_t rounds_ahead(uint32_t word, uint64_t round) {
    return static_cast<int32_t>((word & ~abandoned_bit) - round * one_round) / 2;
}

// A waiter's round can only be the last released or the next.
Barrier::Outcome outcome_of(uint32_t word, uint64_t round) {
    const int32_t ahead = rounds_ahead(word, round);
    if (ahead == 0)
        return Barrier::Outcome::released;
    if ((word & abandoned_bit) != 0)
        return Barrier::Outcome::abandoned;
    if (ahead != -1)
        throw Damaged();
    return Barrier::Outcome::waiting;
}

} // namespace

bool Barrier::arrive(uint32_t local_rank, uint64_t round, bool collect, bool timed) {
    Slot& slot = memory_.slot(local_rank);
    slot.timed.store(timed ? 1 : 0, std::memory_order_relaxed);
    slot.entered_round.store(round, std::memory_order_release);
    if (collect)
        control_.collecting_rounds[round % 2].store(round, std::memory_order_relaxed);
    const uint64_t arrivals = control_.arrivals.fetch_add(1) + 1;
    slot.counted_round.store(round, std::memory_order_release);
    return arrivals == round * memory_.local_size();
}

bool Barrier::withdraw(uint32_t local_rank, uint64_t round) {
    Slot& slot = memory_.slot(local_rank);
    slot.counted_round.store(round - 1);
    uint64_t arrivals = control_.arrivals.load();
    while (arrivals < round * memory_.local_size()) {
        if (control_.arrivals.compare_exchange_weak(arrivals, arrivals - 1)) {
            slot.entered_round.store(round - 1, std::memory_order_release);
            return true;
        }
    }
    slot.counted_round.store(round, std::memory_order_release);
    return false;
}

// Unless a rank withdraws meanwhile, the counter is at least the sum of `counted_round` read before
// it, and at most the sum of `entered_round` read after it.
void Barrier::check_counter() const {
    uint64_t least = 0;
    uint64_t most = 0;
    bool may_withdraw = false;
    for (uint32_t local = 0; local < memory_.local_size(); ++local) {
        least += memory_.slot(local).counted_round.load();
        may_withdraw |= memory_.slot(local).timed != 0;
    }
    const uint64_t arrivals = control_.arrivals.load();
    uint64_t still_counted = 0;
    for (uint32_t local = 0; local < memory_.local_size(); ++local) {
        most += memory_.slot(local).entered_round.load();
        still_counted += memory_.slot(local).counted_round.load();
        may_withdraw |= memory_.slot(local).timed != 0;
    }
    if (!may_withdraw && still_counted == least && (arrivals < least || arrivals > most))
        throw Damaged();
}

bool Barrier::all_arrived(uint64_t round) const {
    return control_.arrivals.load() >= round * memory_.local_size();
}

bool Barrier::collects(uint64_t round) const {
    return control_.collecting_rounds[round % 2].load(std::memory_order_relaxed) == round;
}

Barrier::Outcome Barrier::state(uint64_t round) const {
    return outcome_of(control_.released.load(std::memory_order_acquire), round);
}

bool Barrier::is_abandoned() const {
    return (control_.released.load(std::memory_order_relaxed) & abandoned_bit) != 0;
}

bool Barrier::is_released(uint64_t round) const {
    return rounds_ahead(control_.released.load(std::memory_order_acquire), round) >= 0;
}

Barrier::Outcome Barrier::wait_briefly(uint64_t round) {
    Outcome outcome = state(round);
    for (int spin = 0; pace_ == Pace::spin && spin < spins && outcome == Outcome::waiting; ++spin) {
        relax();
        outcome = state(round);
    }
    if (pace_ == Pace::sleep || outcome != Outcome::waiting)
        return outcome;

    // If a yield takes longer than all ranks need to run once, the CPU went to a process that does
    // not yield.
    const Clock::duration turn = 500us + 25us * memory_.local_size();
    Clock::time_point now = Clock::now();
    const Clock::time_point end = now + turn;
    while (outcome == Outcome::waiting && now >= no_yield_until_ && now < end) {
        sched_yield();
        const Clock::time_point before = std::exchange(now, Clock::now());
        if (now - before > turn)
            note_slow_yield(now, now - before);
        outcome = state(round);
    }
    return outcome;
}

// Beside a busy process, each yield costs a time slice while a sleeper is woken at once. So stop
// yielding for a while, and for longer if it happens again straight afterwards.
void Barrier::note_slow_yield(Clock::time_point now, Clock::duration lost) {
    const bool again = now - lost - no_yield_until_ < lost;
    yield_penalty_ = again ? std::min(yield_penalty_ * 4, highest_yield_penalty) : 1;
    no_yield_until_ = now + std::min<Clock::duration>(lost, 10ms) * yield_penalty_;
}

// The sleeper counts itself and then reads the futex; the waker writes the futex and then reads
// the count. Both are sequentially consistent, so one of them sees the other.
Barrier::Outcome Barrier::sleep(uint64_t round, Clock::duration longest) {
    const timespec timeout{longest / 1s, longest % 1s / 1ns};
    control_.sleepers.fetch_add(1);
    const uint32_t word = control_.released.load();
    if (word == static_cast<uint32_t>((round - 1) * one_round))
        syscall(SYS_futex, &control_.released, FUTEX_WAIT, word, &timeout, nullptr, 0);
    control_.sleepers.fetch_sub(1);
    return state(round);
}

void Barrier::release(uint64_t round) {
    auto word = static_cast<uint32_t>((round - 1) * one_round);
    while (!control_.released.compare_exchange_weak(word, word + one_round))
        if (rounds_ahead(word, round) != -1)
            return;
    if (control_.sleepers.load() != 0)
        wake_sleepers();
}

void Barrier::abandon() {
    control_.released.fetch_or(abandoned_bit);
    wake_sleepers();
}

void Barrier::wake_sleepers() {
    syscall(SYS_futex, &control_.released, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

} // namespace jobshell::native
