#include "pmix_server/native/shared/store.hpp"
#include "threads.hpp"

#include <random>
#include <span>

using namespace jobshell;
using namespace jobshell::native;
using namespace jobshell::test;

namespace {

std::string key_of(uint32_t index) {
    return "key" + std::to_string(index);
}

std::string value_of(uint32_t owner, uint32_t index) {
    return std::to_string(owner) +
           std::string(index * 37 % 500, static_cast<char>('a' + index % 26));
}

std::string_view await_value(Store& store, uint32_t owner, const std::string& key) {
    Store::Found found;
    while (found = store.find(owner, key, anyone), !found.value)
        std::this_thread::yield();
    return *found.value;
}

// A mapping of its own, as each process has.
SharedMemory attach_to(const SharedMemory& memory) {
    return {Fd(dup(memory.fd())), memory.local_size(), memory.local_size()};
}

} // namespace

TEST_CASE("readers see whole values while the writer appends", "[store]") {
    // ThreadSanitizer goes by addresses, so here all share one mapping. It is grown beforehand,
    // which leaves nothing in SharedMemory that both readers and the writer touch.
    constexpr uint64_t size = 4 << 20;
    constexpr uint32_t keys = 1000;
    SharedMemory memory = SharedMemory::create(1, 1);
    REQUIRE(ftruncate(memory.fd(), size) == 0);
    memory.at(0, size);

    Store::Log log;
    in_threads(4, [&](uint32_t thread) {
        Store store(memory);
        for (uint32_t index = 0, latest = 0; index < keys; ++index) {
            if (thread == 0) {
                store.append(0, log, {"latest", std::to_string(index)});
                store.append(0, log, {key_of(index), value_of(0, index)});
                std::this_thread::yield();
                continue;
            }
            CHECK_IN_THREAD(await_value(store, 0, key_of(index)) == value_of(0, index));
            const uint32_t earlier =
                std::exchange(latest, std::stoul(std::string(await_value(store, 0, "latest"))));
            CHECK_IN_THREAD(latest >= index && latest >= earlier);
        }
    });
    CHECK(Store(memory).tail(0, log, 0).size() == keys + 1);
}

TEST_CASE("ranks grow the memory at once, and what was read stays in place", "[store]") {
    constexpr uint32_t ranks = 4;
    constexpr uint32_t keys = 200;
    const std::string large(10 << 20, 'x'); // together, these outgrow the first mapping
    SharedMemory original = SharedMemory::create(ranks, ranks);
    in_threads(ranks, [&](uint32_t rank) {
        SharedMemory memory = attach_to(original);
        Store store(memory);
        Store::Log log;
        store.append(rank, log, {"first", "early"});
        const std::string_view first = await_value(store, rank, "first");
        for (uint32_t index = 0; index < keys; ++index) {
            if (index == keys / 2)
                store.append(rank, log, {"large", large});
            store.append(rank, log, {key_of(index), value_of(rank, index)});
            for (uint32_t other = 0; other < ranks; ++other)
                CHECK_IN_THREAD(await_value(store, other, key_of(index)) == value_of(other, index));
        }
        CHECK_IN_THREAD(first == "early");
    });
    for (uint32_t rank = 0; rank < ranks; ++rank)
        CHECK((Store(original).find(rank, "large", anyone).value == large));
}

TEST_CASE("a key has a newest value for each audience", "[store]") {
    SharedMemory memory = SharedMemory::create(1, 1);
    Store store(memory);
    CHECK_FALSE(store.find(0, "a", anyone).exists);
    Store::Log log;
    store.append(0, log, {"a", "near", same_node});
    const Store::Log first = log;
    CHECK(store.find(0, "a", other_nodes).exists);
    CHECK_FALSE(store.find(0, "a", other_nodes).value);

    store.append(0, log, {"a", "far", other_nodes});
    store.append(0, log, {"b", ""});
    CHECK(store.find(0, "a", same_node).value == "near");
    CHECK(store.find(0, "a", anyone).value == "far");
    CHECK(store.find(0, "b", same_node).value == "");

    CHECK(store.log_has(0, first, "a"));
    CHECK_FALSE(store.log_has(0, first, "b"));
    const std::vector<StoreEntry> tail = store.tail(0, log, 1);
    CHECK(log.length == 3);
    REQUIRE(tail.size() == 2);
    CHECK(tail[1].value == "far");

    store.append(0, log, {"a", "nearer", same_node});
    CHECK(store.find(0, "a", anyone).value == "nearer");
    CHECK(store.find(0, "a", other_nodes).value == "far");
    store.append(0, log, {"a", "overtaken on its way", same_node, 1});
    CHECK(store.find(0, "a", same_node).value == "nearer");
}

TEST_CASE("a value that is being replaced is never read in part", "[store]") {
    constexpr uint64_t size = 1 << 20;
    constexpr size_t last = 20'000;
    SharedMemory memory = SharedMemory::create(1, 1);
    REQUIRE(ftruncate(memory.fd(), size) == 0);
    memory.at(0, size);
    const auto value = [](size_t round) {
        return std::to_string(round) +
               std::string(round % 300, static_cast<char>('a' + round % 26));
    };
    in_threads(2, [&](uint32_t thread) {
        Store store(memory);
        Store::Log log;
        for (size_t round = 0; thread == 0 && round <= last; ++round)
            store.append(0, log, {"key", value(round)});
        for (size_t round = 0; thread == 1 && round < last;) {
            const std::string text(await_value(store, 0, "key"));
            const size_t earlier = std::exchange(round, std::stoul(text));
            CHECK_IN_THREAD(round >= earlier && text == value(round));
        }
    });
}

TEST_CASE("the memory cannot be shrunk", "[store]") {
    const SharedMemory memory = SharedMemory::create(1, 1);
    CHECK(ftruncate(memory.fd(), 0) == -1);
}

TEST_CASE("scribbles in the store are noticed or harmless", "[store]") {
    constexpr uint32_t keys = 40;
    std::mt19937_64 random(1);
    SharedMemory memory = SharedMemory::create(1, 1);
    Store store(memory);
    Store::Log log;
    for (uint32_t index = 0; index < keys * 2; ++index)
        store.append(0, log, {key_of(index % keys), "value"});
    const uint64_t size = memory.control().heap_end;
    const std::span words(reinterpret_cast<uint64_t*>(memory.at(0, size)), size / 8);
    const auto is_inside = [&](std::string_view bytes) {
        const bool is_copy = bytes.data() < memory.at(0, 0) || bytes.data() >= memory.at(size, 0);
        return is_copy ? bytes.size() < size : bytes.data() + bytes.size() <= memory.at(size, 0);
    };

    unsigned noticed = 0;
    for (uint64_t& word : words) {
        const uint64_t original = word;
        for (int trial = 0; original != 0 && trial < 4; ++trial) {
            word = trial == 0 ? random() : original ^ (uint64_t{1} << random() % 64);
            try {
                bool inside = true;
                for (uint32_t index = 0; index < keys; ++index)
                    if (const auto value = store.find(0, key_of(index), other_nodes).value)
                        inside = inside && is_inside(*value);
                for (const StoreEntry& entry : store.tail(0, log, 0))
                    inside = inside && is_inside(entry.key) && is_inside(entry.value);
                REQUIRE(inside);
            } catch (const Damaged&) {
                ++noticed;
            }
        }
        word = original;
    }
    CHECK(noticed > 0);
}
