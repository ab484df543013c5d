#include "pmix_server/native/shared/barrier.hpp"
#include "threads.hpp"

#include <random>

using namespace jobshell;
using namespace jobshell::native;
using namespace jobshell::test;
using Outcome = Barrier::Outcome;

namespace {

// Naps outlast the test's time limit, so a lost wake-up shows as a hang.
Outcome await(Barrier& barrier, uint64_t round, bool sleeps_at_once = false) {
    Outcome outcome = sleeps_at_once ? Outcome::waiting : barrier.wait_briefly(round);
    while (outcome == Outcome::waiting)
        outcome = barrier.sleep(round, std::chrono::hours(1));
    return outcome;
}

void enter(Barrier& barrier, uint32_t rank, uint64_t round) {
    if (barrier.arrive(rank, round, false, false))
        barrier.release(round);
}

} // namespace

TEST_CASE("a barrier holds every rank, and shows each what the others wrote", "[barrier]") {
    const auto pace = GENERATE(Barrier::Pace::spin, Barrier::Pace::yield);
    const bool sleeps_at_once = GENERATE(false, true);
    const uint32_t ranks = GENERATE(1, 2, 7);
    // In the second case the futex wraps halfway.
    const uint64_t earlier = GENERATE(uint64_t{0}, (uint64_t{1} << 31) - 150);
    constexpr uint64_t rounds = 300;
    CAPTURE(pace, sleeps_at_once, ranks, earlier);
    const SharedMemory memory = SharedMemory::create(ranks, ranks);
    memory.control().arrivals = earlier * ranks;
    memory.control().released = static_cast<uint32_t>(earlier * 2);

    // Plain memory, which nothing but the barrier orders. Rounds use the two halves in turn.
    std::vector<std::array<uint64_t, 2>> written(ranks);
    in_threads(ranks, [&](uint32_t rank) {
        Barrier barrier(memory, pace);
        for (uint64_t round = earlier + 1; round <= earlier + rounds; ++round) {
            written[rank][round % 2] = round;
            enter(barrier, rank, round);
            CHECK_IN_THREAD(await(barrier, round, sleeps_at_once) == Outcome::released);
            for (const auto& other : written)
                CHECK_IN_THREAD(other[round % 2] == round);
        }
    });
    CHECK(Barrier(memory).is_released(earlier + rounds));
    CHECK_FALSE(Barrier(memory).is_released(earlier + rounds + 1));
    CHECK(memory.control().sleepers == 0);
}

TEST_CASE("ranks that withdraw and come back release nobody early", "[barrier]") {
    constexpr uint32_t ranks = 4;
    constexpr uint64_t rounds = 300;
    const SharedMemory memory = SharedMemory::create(ranks, ranks);
    std::array<std::atomic<uint64_t>, ranks> reached{};
    in_threads(ranks, [&](uint32_t rank) {
        std::mt19937 random(rank);
        Barrier barrier(memory);
        for (uint64_t round = 1; round <= rounds; ++round) {
            reached[rank] = round;
            do
                enter(barrier, rank, round);
            while (random() % 3 != 0 && barrier.withdraw(rank, round));
            CHECK_IN_THREAD(await(barrier, round) == Outcome::released);
            for (const auto& other : reached)
                CHECK_IN_THREAD(other >= round);
        }
    });
    CHECK(memory.control().arrivals == rounds * ranks);
}

TEST_CASE("a withdrawn arrival does not count, and the last cannot be withdrawn", "[barrier]") {
    const SharedMemory memory = SharedMemory::create(2, 2);
    Barrier barrier(memory);
    CHECK_FALSE(barrier.arrive(0, 1, false, true));
    CHECK(barrier.withdraw(0, 1));
    CHECK(memory.slot(0).entered_round == 0);
    CHECK_FALSE(barrier.arrive(1, 1, true, false));
    CHECK(barrier.arrive(0, 1, false, true));
    CHECK_FALSE(barrier.withdraw(0, 1));
    CHECK(barrier.all_arrived(1));
    CHECK(barrier.collects(1));
    CHECK_FALSE(barrier.collects(2));
}

TEST_CASE("abandoning a barrier wakes every sleeper", "[barrier]") {
    constexpr uint32_t ranks = 5;
    const SharedMemory memory = SharedMemory::create(ranks, ranks);
    in_threads(ranks, [&](uint32_t rank) {
        Barrier barrier(memory);
        if (rank == 0) {
            wait_until([&] { return memory.control().sleepers == ranks - 1; });
            return barrier.abandon();
        }
        enter(barrier, rank, 1);
        CHECK_IN_THREAD(await(barrier, 1) == Outcome::abandoned);
    });
    CHECK(Barrier(memory).is_abandoned());
}

TEST_CASE("a round that was released stays so when the barrier is abandoned", "[barrier]") {
    const SharedMemory memory = SharedMemory::create(1, 1);
    Barrier barrier(memory);
    enter(barrier, 0, 1);
    barrier.abandon();
    CHECK(barrier.state(1) == Outcome::released);
    CHECK(barrier.state(2) == Outcome::abandoned);
}

TEST_CASE("a round that is released again, however late, releases no other", "[barrier]") {
    const SharedMemory memory = SharedMemory::create(1, 1);
    Barrier barrier(memory);
    for (const uint64_t round : {1, 1, 2, 1})
        barrier.release(round);
    CHECK(barrier.is_released(2));
    CHECK_FALSE(barrier.is_released(3));
}

TEST_CASE("a futex that makes no sense is damage", "[barrier]") {
    const SharedMemory memory = SharedMemory::create(2, 2);
    memory.control().released = 1000;
    CHECK_THROWS_AS(Barrier(memory).state(1), Damaged);
}

TEST_CASE("a counter that disagrees with the ranks is damage", "[barrier]") {
    const SharedMemory memory = SharedMemory::create(2, 2);
    Barrier barrier(memory);
    enter(barrier, 0, 1);
    CHECK_NOTHROW(barrier.check_counter());
    memory.control().arrivals = GENERATE(0, 7);
    CHECK_THROWS_AS(barrier.check_counter(), Damaged);
}
