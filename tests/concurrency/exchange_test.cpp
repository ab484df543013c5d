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
    CHECK(events_of<task_event::ProtocolError>(shells).empty());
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
    CHECK(events_of<task_event::ExitedWhileAwaited>(shells).empty());
    shells.end_task(1);
    CHECK(await_event<task_event::ExitedWhileAwaited>(shells).rank == 1);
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
    const ClientRequest::Body request = GENERATE(
        as<ClientRequest::Body>(), request::Attach{0}, request::Get{2, "key"},
        request::Get{0, std::string(max_key_size + 1, 'k')}, request::Fence{RankSet({0})},
        request::Fence{RankSet({1, 2})}, request::Notice{static_cast<request::Notice::Of>(9)});
    bad.commit("key", "kept");
    CHECK(bad->channel.ask(request) == PMIX_ERR_LOST_CONNECTION);
    CHECK(await_event<task_event::ProtocolError>(shells).rank == 1);
    CHECK(good.fence_among(RankSet({0})) == PMIX_SUCCESS);
    CHECK(good.get(1, "key") == "kept");
}

TEST_CASE("a subset fence that timed out after its node was in is not counted twice",
          "[exchange]") {
    Shells shells(2, 3);
    const Task early(shells, 0);
    const Task late(shells, 1);
    const RankSet pair({0, 1});
    CHECK(early.fence_among(pair, 5ms) == PMIX_ERR_TIMEOUT);
    CHECK(early.fence_among(pair, 5ms) == PMIX_ERR_TIMEOUT);
    if (GENERATE(true, false)) {
        auto again = start_waiting(shells, 0, [&] { return early.fence_among(pair); });
        CHECK(late.fence_among(pair) == PMIX_SUCCESS);
        CHECK(again.get() == PMIX_SUCCESS);
    } else {
        CHECK(late.fence_among(pair) == PMIX_SUCCESS);
        CHECK(early.fence_among(pair) == PMIX_SUCCESS);
    }
    CHECK(late.fence_among(pair, 5ms) == PMIX_ERR_TIMEOUT);
    CHECK(early.fence_among(pair) == PMIX_SUCCESS);
}

TEST_CASE("a failed rank's values stay readable until its node is lost", "[exchange]") {
    Shells shells(3, 3);
    const Task reader(shells, 0);
    Task(shells, 1).commit("key", "kept");
    shells.end_task(1);
    shells.abandon(1);
    CHECK(reader.get(1, "key") == "kept");
    CHECK(reader.get(1, "never") == Task::failure(PMIX_ERR_UNREACH));

    shells.cut_off(2);
    auto lost = start_waiting(shells, 0, [&] { return reader.get(2, "key"); });
    shells.abandon(2, true);
    CHECK(lost.get() == Task::failure(PMIX_ERR_UNREACH));
    CHECK(reader.get(2, "key") == Task::failure(PMIX_ERR_UNREACH));
}

TEST_CASE("a refresh gives the newest value, and waits for none", "[exchange]") {
    Shells shells(GENERATE(1, 2), 2);
    const Task reader(shells, 0);
    const Task owner(shells, 1);
    const pmix_info_t refresh{PMIX_GET_REFRESH_CACHE, 0, {PMIX_BOOL, {.flag = true}}};
    CHECK(reader.get(1, "key", {&refresh, 1}) == Task::failure(PMIX_ERR_NOT_FOUND));
    for (const char* text : {"first", "second", "a longer third", "4"}) {
        owner.commit("key", text);
        CHECK(reader.get(1, "key", {&refresh, 1}) == text);
    }
}

TEST_CASE("memory follows the live values, not the Puts", "[exchange]") {
    Shells shells(2, 2);
    in_threads(2, [&](Rank rank) {
        const Task task(shells, rank);
        for (unsigned round = 0; round < 2000; ++round) {
            const std::string text = std::string(1000, 'x') + std::to_string(round);
            task.commit("key", text);
            if (round % 10 != 0)
                continue;
            CHECK_IN_THREAD(task.fence(true) == PMIX_SUCCESS);
            CHECK_IN_THREAD(task.get_here(1 - rank, "key") == text);
        }
        CHECK_IN_THREAD(task->memory.control().heap_end < uint64_t{16} * getpagesize());
    });
}

TEST_CASE("in a fault-tolerant job, survivors hear of the dead and fence without them",
          "[exchange]") {
    constexpr uint32_t ranks = 7;
    // On seven nodes, rank 4's shell has others below it, and rank 6's is lost.
    const uint32_t nodes = GENERATE(1, 2, 7);
    Shells shells(nodes, ranks, true);
    std::mutex mutex;
    std::multiset<Rank> deaths;
    std::vector<std::unique_ptr<Task>> tasks;
    std::vector<std::future<pmix_status_t>> fences;
    const auto listen = [&](const Task& task) {
        task->channel.listen([&](const PmixEvent& event) {
            const std::lock_guard lock(mutex);
            if (event.code == PMIX_ERR_PROC_TERM_WO_SYNC)
                deaths.insert(event.source_rank);
        });
    };
    for (const Rank rank : {0, 1, 2, 3, 5}) {
        const Task& task = *tasks.emplace_back(std::make_unique<Task>(shells, rank));
        if (rank != 0)
            listen(task);
        fences.push_back(start_waiting(
            shells, rank, [&task] { return task.fence_among(RankSet::range(0, ranks)); }));
    }
    shells.abandon(4);
    CHECK(shells.is_waiting(0));
    if (nodes == ranks)
        shells.cut_off(6);
    shells.abandon(6, nodes == ranks);
    for (auto& fence : fences)
        CHECK(fence.get() == PMIX_SUCCESS);
    listen(*tasks[0]);
    wait_until([&] {
        const std::lock_guard lock(mutex);
        return deaths.count(4) == tasks.size() && deaths.count(6) == tasks.size();
    });
    in_threads(tasks.size(), [&](uint32_t index) {
        CHECK_IN_THREAD(tasks[index]->fence_among(RankSet::range(0, ranks)) == PMIX_SUCCESS);
    });
}

TEST_CASE("jobs on any of the shells fence apart, connect, and read each other", "[exchange]") {
    Shells shells(7, 7);
    const std::vector<Vertex> first = GENERATE(std::vector<Vertex>{6, 2}, std::vector<Vertex>{3});
    const std::array jobs{shells.add_job(first, 3), shells.add_job({3, 5, 2}, 3)};
    const auto name = [&](unsigned side, Rank rank) {
        return make_proc("test-job@" + std::to_string(jobs[side]), rank);
    };
    std::array<uint64_t, 6> contexts{};
    in_threads(6, [&](uint32_t index) {
        const unsigned side = index / 3;
        const Task task(shells, index % 3, jobs[side]);
        task.commit("address", text_of(index % 3, side));
        CHECK_IN_THREAD(task.fence(true) == PMIX_SUCCESS);
        // Each side lists itself first, and in its own way.
        const std::vector both{name(side, PMIX_RANK_WILDCARD), name(1 - side, 2), name(1 - side, 1),
                               name(1 - side, 0)};
        CHECK_IN_THREAD(task.meet(Operation::connect, both).status == PMIX_SUCCESS);
        task.commit("later", text_of(index % 3, side));
        const pmix_info_t optional{PMIX_OPTIONAL, 0, {PMIX_BOOL, {.flag = true}}};
        for (Rank rank = 0; rank < 3; ++rank) {
            const pmix_proc_t peer = name(1 - side, rank);
            CHECK_IN_THREAD(task.get(peer, "address", {&optional, 1}) == text_of(rank, 1 - side));
            CHECK_IN_THREAD(task.get(peer, "later") == text_of(rank, 1 - side));
        }
        CHECK_IN_THREAD(task.get(name(1, 1), PMIX_HOSTNAME) == "host5");
        contexts[index] =
            wire::decode<uint64_t>(task.meet(Operation::group_construct, both, "all").data);
        CHECK_IN_THREAD(task.meet(Operation::fence, both).status == PMIX_SUCCESS);
    });
    CHECK(contexts[0] != 0);
    CHECK(std::ranges::count(contexts, contexts[0]) == 6);
}

TEST_CASE("waits for a job end with it, and what was read of it stays", "[exchange]") {
    Shells shells(3, 3);
    const JobId child = shells.add_job({2}, 1);
    const Task parent(shells, 0);
    const Task other(shells, 1);
    const pmix_proc_t peer = Task(shells, 0, child).proc(0);
    Task(shells, 0, child).commit("key", "kept");
    CHECK(parent.get(peer, "key") == "kept");
    const auto connect = [&] {
        return parent.meet(Operation::connect, {parent.proc(0), peer}).status;
    };
    auto connected = start_waiting(shells, 0, connect);
    CHECK(shells.waits_of(0).at(0).what == "a connect with the job that runs 'app'");
    auto got = start_waiting(shells, 1, [&] { return other.get(peer, "never", {nullptr, 0}, 1h); });

    shells.remove_job(child);
    CHECK(connected.get() == PMIX_ERR_UNREACH);
    CHECK(got.get() == Task::failure(PMIX_ERR_NOT_FOUND));
    CHECK(connect() == PMIX_ERR_UNREACH);
    CHECK(parent.get(peer, "key") == "kept");
}

TEST_CASE("names reach their range, and last as long as was asked", "[exchange]") {
    using names::Persistence;
    using names::Range;
    const std::string missing = Task::failure(PMIX_ERR_NOT_FOUND);
    Shells shells(4, 4);
    const JobId job = shells.add_job({3, 1}, 2);
    const Task reader(shells, 3);
    CHECK(reader.look_up("ocean") == missing);
    CHECK(reader.look_up("ocean", true, 5ms) == Task::failure(PMIX_ERR_TIMEOUT));
    auto awaited = start_waiting(shells, 3, [&] { return reader.look_up("ocean", true); });
    CHECK(shells.waits_of(3).at(0).what == "a lookup of 'ocean'");
    {
        const Task server(shells, 0, job);
        const Task sibling(shells, 1, job);
        CHECK(server.publish("ocean", "port") == PMIX_SUCCESS);
        CHECK(awaited.get() == "port");
        CHECK(reader.publish("ocean", "another") == PMIX_EXISTS);

        CHECK(server.publish("queue", "1", Persistence::first_read) == PMIX_SUCCESS);
        CHECK(sibling.publish("queue", "2", Persistence::first_read) == PMIX_SUCCESS);
        CHECK(reader.look_up("queue") == "1");
        CHECK(reader.look_up("queue") == "2");
        CHECK(reader.look_up("queue") == missing);

        CHECK(server.publish("ours", "x", Persistence::tree, Range::job) == PMIX_SUCCESS);
        CHECK(server.publish("near", "y", Persistence::job, Range::node) == PMIX_SUCCESS);
        CHECK(sibling.look_up("ours") == "x");
        CHECK(reader.look_up("ours") == missing);
        CHECK(sibling.look_up("near") == missing);
        CHECK(server.publish("mortal", "z", Persistence::process) == PMIX_SUCCESS);
        CHECK(reader.look_up("mortal") == "z");
    }
    wait_until([&] { return reader.look_up("mortal") == missing; });
    CHECK(reader.look_up("near") == "y");
    shells.remove_job(job);
    CHECK(reader.look_up("near") == missing);
    CHECK(reader.look_up("ocean") == "port");
    CHECK(reader.publish("ocean", "another") == PMIX_SUCCESS);
    CHECK(reader.look_up("ocean") == "another");
}

TEST_CASE("names past the limits are refused", "[exchange]") {
    Shells shells(1, 1);
    const Task task(shells, 0);
    CHECK(task.publish("large", std::string(names::max_value_size + 1, 'x')) ==
          PMIX_ERR_OUT_OF_RESOURCE);
    names::Publish many;
    for (size_t index = 0; index < names::max_count; ++index)
        many.values[std::to_string(index)] = "";
    CHECK(task->channel.ask(request::Names{many}) == PMIX_SUCCESS);
    CHECK(task.publish("one more", "") == PMIX_ERR_OUT_OF_RESOURCE);
    CHECK(task->channel.ask(request::Names{names::Unpublish{}}) == PMIX_SUCCESS);
    CHECK(task.publish("one more", "") == PMIX_SUCCESS);
}
