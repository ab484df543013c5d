// Threads as ranks, with the real client, against real shells on one node and on several.

#include "task.hpp"
#include "threads.hpp"

using namespace jobshell;
using namespace jobshell::native;
using namespace jobshell::test;
using namespace std::chrono_literals;

namespace {

std::string text_of(Rank rank, unsigned round) {
    return std::to_string(rank) + "/" + std::to_string(round);
}

template <class Event>
std::vector<Event> events_of(Shells& shells) {
    std::vector<Event> found;
    for (const TaskEvent& event : shells.events())
        if (const auto* wanted = std::get_if<Event>(&event))
            found.push_back(*wanted);
    return found;
}

template <class Event>
Event await_event(Shells& shells) {
    wait_until([&] { return !events_of<Event>(shells).empty(); });
    return events_of<Event>(shells).front();
}

// Starts a call of this rank's, and returns once its shell sees it wait.
template <class Call>
auto start_waiting(Shells& shells, Rank rank, Call call) {
    auto result = std::async(std::launch::async, call);
    wait_until([&] { return shells.is_waiting(rank); });
    return result;
}

} // namespace

TEST_CASE("a collecting fence brings every rank's newest value", "[exchange]") {
    constexpr uint32_t ranks = 9;
    Shells shells(GENERATE(1, 2, 6), ranks);
    in_threads(ranks, [&](Rank rank) {
        const Task task(shells, rank);
        for (unsigned round = 0; round < 30; ++round) {
            task.commit("key", text_of(rank, round));
            CHECK_IN_THREAD(task.fence(true) == PMIX_SUCCESS);
            for (Rank owner = 0; owner < ranks; ++owner)
                CHECK_IN_THREAD(task.get_here(owner, "key") == text_of(owner, round));
            CHECK_IN_THREAD(task.fence() == PMIX_SUCCESS);
        }
    });
    for (Rank rank = 0; rank < ranks; ++rank) {
        shells.end_task(rank);
        Namespace::Presence presence{};
        shells.with_namespace_of(rank, [&](Namespace& own) { presence = own.presence(rank); });
        CHECK(presence == Namespace::Presence::finalized);
    }
}

TEST_CASE("Gets race Commits with no fence, and none is left waiting", "[exchange]") {
    constexpr uint32_t ranks = 6;
    Shells shells(GENERATE(1, 4), ranks);
    in_threads(ranks, [&](Rank rank) {
        const Task task(shells, rank);
        for (unsigned round = 0; round < 60; ++round) {
            const std::string key = "key" + std::to_string(round);
            const Rank owner = (rank + 1 + round % (ranks - 1)) % ranks;
            task.commit(key, text_of(rank, round));
            CHECK_IN_THREAD(task.get(owner, key) == text_of(owner, round));
        }
    });
    for (Rank rank = 0; rank < ranks; ++rank)
        CHECK_FALSE(shells.is_waiting(rank));
}

TEST_CASE("overlapping subset fences carry their members' values", "[exchange]") {
    constexpr uint32_t ranks = 8;
    const std::vector groups{RankSet({0, 1, 2, 3}), RankSet({2, 3, 5, 7}), RankSet({1, 6}),
                             RankSet({4}), RankSet::range(1, 7)};
    Shells shells(GENERATE(1, 5), ranks);
    in_threads(ranks, [&](Rank rank) {
        const Task task(shells, rank);
        for (unsigned round = 0; round < 40; ++round) {
            const RankSet& group = groups[round % groups.size()];
            if (!group.contains(rank))
                continue;
            const std::string key = "key" + std::to_string(round);
            task.commit(key, text_of(rank, round));
            CHECK_IN_THREAD(task.fence_among(group) == PMIX_SUCCESS);
            for (const Rank owner : group.list())
                CHECK_IN_THREAD(task.get_here(owner, key) == text_of(owner, round));
        }
    });
    CHECK(events_of<task_event::Misbehaved>(shells).empty());
}

TEST_CASE("a fence without data moves none, and a Get fetches it", "[exchange]") {
    Shells shells(2, 2);
    const Task first(shells, 0);
    const Task second(shells, 1);
    const std::string large(3 << 20, 'x');
    second.commit("key", large);
    auto other = std::async(std::launch::async, [&] { return second.fence(); });
    CHECK(first.fence() == PMIX_SUCCESS);
    CHECK(other.get() == PMIX_SUCCESS);
    CHECK(first.get_here(1, "key") == Task::failure(PMIX_ERR_NOT_FOUND));
    CHECK((first.get(1, "key") == large));
    CHECK((first.get_here(1, "key") == large));
}

TEST_CASE("scopes decide which nodes see a value", "[exchange]") {
    Shells shells(2, 3);
    const Task owner(shells, 0);
    const Task far(shells, 1);
    const Task near(shells, 2);
    owner.commit("local", "near", PMIX_LOCAL);
    owner.commit("remote", "far", PMIX_REMOTE);
    CHECK(near.get(0, "local") == "near");
    CHECK(far.get(0, "remote") == "far");
    CHECK(near.get(0, "remote") == Task::failure(PMIX_ERR_EXISTS_OUTSIDE_SCOPE));
    CHECK(far.get(0, "local") == Task::failure(PMIX_ERR_EXISTS_OUTSIDE_SCOPE));
    CHECK(far.get(0, PMIX_HOSTNAME) == "host0");
    CHECK(far.get(PMIX_RANK_WILDCARD, PMIX_HWLOC_XML_V2) == "<topology/>");
}

TEST_CASE("waits that time out can be tried again", "[exchange]") {
    Shells shells(GENERATE(1, 2), 4);
    const Task first(shells, 0);
    const RankSet group({0, 1, 2});
    CHECK(first.get(1, "key", {nullptr, 0}, 5ms) == Task::failure(PMIX_ERR_TIMEOUT));
    CHECK(first.fence(false, 5ms) == PMIX_ERR_TIMEOUT);
    CHECK(first.fence_among(group, 5ms) == PMIX_ERR_TIMEOUT);
    CHECK_FALSE(shells.is_waiting(0));

    in_threads(4, [&](Rank rank) {
        const auto other = rank == 0 ? nullptr : std::make_unique<Task>(shells, rank);
        const Task& task = other ? *other : first;
        task.commit("key", text_of(rank, 0));
        CHECK_IN_THREAD(task.fence() == PMIX_SUCCESS);
        CHECK_IN_THREAD(!group.contains(rank) || task.fence_among(group) == PMIX_SUCCESS);
    });
    CHECK(first.get(1, "key") == text_of(1, 0));
}

TEST_CASE("waits for a rank that died fail, now and later", "[exchange]") {
    Shells shells(GENERATE(1, 3), 4);
    const Task in_fence(shells, 0);
    const Task in_subset(shells, 1);
    const Task in_get(shells, 2);
    const auto fence = [&] { return in_fence.fence(); };
    const auto subset = [&] { return in_subset.fence_among(RankSet({1, 3})); };
    const auto get = [&] { return in_get.get(3, "key"); };
    auto fenced = start_waiting(shells, 0, fence);
    auto subset_fenced = start_waiting(shells, 1, subset);
    auto got = start_waiting(shells, 2, get);

    shells.abandon(3);
    CHECK(fenced.get() == PMIX_ERR_UNREACH);
    CHECK(subset_fenced.get() == PMIX_ERR_UNREACH);
    CHECK(got.get() == Task::failure(PMIX_ERR_UNREACH));
    CHECK(fence() == PMIX_ERR_UNREACH);
    CHECK(subset() == PMIX_ERR_UNREACH);
    CHECK(get() == Task::failure(PMIX_ERR_UNREACH));
}

TEST_CASE("a rank that ends while another waits in a fence has deserted", "[exchange]") {
    Shells shells(GENERATE(1, 2), 2);
    const Task waiter(shells, 0);
    auto fenced = start_waiting(shells, 0, [&] { return waiter.fence(); });
    const auto stall = await_event<task_event::Stalled>(shells);
    CHECK(stall.rank == 0);
    shells.with_namespace_of(1, [&](Namespace& nspace) { nspace.expect(stall.fence.value()); });
    CHECK(events_of<task_event::Deserted>(shells).empty());
    shells.end_task(1);
    CHECK(await_event<task_event::Deserted>(shells).rank == 1);
    shells.abandon(1);
    CHECK(fenced.get() == PMIX_ERR_UNREACH);
}

TEST_CASE("values outlive their rank, and what it never committed is not found", "[exchange]") {
    Shells shells(GENERATE(1, 2), 2);
    const Task reader(shells, 0);
    auto missing = start_waiting(shells, 0, [&] { return reader.get(1, "never"); });
    Task(shells, 1).commit("key", "kept");
    shells.end_task(1);
    CHECK(missing.get() == Task::failure(PMIX_ERR_NOT_FOUND));
    CHECK(reader.get(1, "key") == "kept");
}

TEST_CASE("a rank has one attachment at a time, and goes on where it left off", "[exchange]") {
    Shells shells(GENERATE(1, 2), 2);
    in_threads(2, [&](Rank rank) {
        for (unsigned round = 0; round < 10; ++round) {
            const Task task(shells, rank);
            task.commit("key" + std::to_string(round), text_of(rank, round));
            CHECK_IN_THREAD(task.fence(true) == PMIX_SUCCESS);
            CHECK_IN_THREAD(task.get_here(1 - rank, "key0") == text_of(1 - rank, 0));
            CHECK_IN_THREAD(task.get_here(1 - rank, "key" + std::to_string(round)) ==
                            text_of(1 - rank, round));
        }
    });
    const Task task(shells, 0);
    CHECK_THROWS_AS(shells.attach(0), Failure);
}

TEST_CASE("a request that breaks the protocol cuts off only its sender", "[exchange]") {
    Shells shells(1, 2);
    const Task good(shells, 0);
    const Task bad(shells, 1);
    const Request::Body request = GENERATE(
        as<Request::Body>(), request::Attach{0}, request::Get{2, "key"},
        request::Get{0, std::string(max_key_size + 1, 'k')}, request::Fence{RankSet({0})},
        request::Fence{RankSet({1, 2})}, request::Notice{static_cast<request::Notice::Of>(9)});
    bad.commit("key", "kept");
    CHECK(bad->channel.ask(request) == PMIX_ERR_LOST_CONNECTION);
    CHECK(await_event<task_event::Misbehaved>(shells).rank == 1);
    CHECK(good.fence_among(RankSet({0})) == PMIX_SUCCESS);
    CHECK(good.get(1, "key") == "kept");
}
