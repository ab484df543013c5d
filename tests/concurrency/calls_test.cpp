// The PMIx calls, from many threads of one rank. This process is rank 0.

#include "pmix_server/native/client/served.hpp"
#include "task.hpp"
#include "threads.hpp"

using namespace jobshell;
using namespace jobshell::native;
using namespace jobshell::test;

namespace {

struct JobOfTwo {
    explicit JobOfTwo(uint32_t nodes) : shells(nodes, 2), peer(shells, 1) {
        for (const auto& [name, value] : shells.variables(0))
            setenv(name.c_str(), value.c_str(), 1);
    }
    ~JobOfTwo() {
        for (const auto& [name, value] : shells.variables(0))
            unsetenv(name.c_str());
    }
    pmix_proc_t proc(Rank rank) const { return make_proc(peer->values.job().name_space, rank); }

    Shells shells;
    Task peer;
};

// The outcome of one non-blocking call.
struct Completion {
    static void of_operation(pmix_status_t status, void* self) { of_get(status, nullptr, self); }
    static void of_get(pmix_status_t status, pmix_value_t* value, void* self) {
        auto& completion = *static_cast<Completion*>(self);
        completion.status = status;
        completion.text = value != nullptr ? value->data.string : "";
        completion.done = true;
    }
    pmix_status_t await() const {
        wait_until([this] { return done.load(); });
        return status;
    }

    pmix_status_t status = PMIX_ERROR;
    std::string text;
    std::atomic<bool> done = false;
};

std::string get_text(const pmix_proc_t& proc, const std::string& key) {
    pmix_value_t* value = nullptr;
    const pmix_status_t status = served::Get(&proc, key.c_str(), nullptr, 0, &value);
    if (status != PMIX_SUCCESS)
        return Task::failure(status);
    std::string text = value->data.string;
    destruct_items(PMIX_VALUE, value, 1);
    std::free(value);
    return text;
}

} // namespace

TEST_CASE("threads init, put, get and finalize at once", "[calls]") {
    const JobOfTwo job(GENERATE(1, 2));
    in_threads(4, [&](uint32_t thread) {
        for (unsigned round = 0; round < 25; ++round) {
            const std::string key = std::to_string(thread) + "-" + std::to_string(round);
            const KeyValue text = "of " + key;
            pmix_value_t value = borrow_as_pmix(text);
            CHECK_IN_THREAD(served::Init(nullptr, nullptr, 0) == PMIX_SUCCESS);
            CHECK_IN_THREAD(served::Put(PMIX_GLOBAL, key.c_str(), &value) == PMIX_SUCCESS);
            CHECK_IN_THREAD(get_text(job.proc(0), key) == "of " + key);
            CHECK_IN_THREAD(served::Commit() == PMIX_SUCCESS);
            job.peer.commit(key, job.peer.get(0, key) + " again");
            CHECK_IN_THREAD(get_text(job.proc(1), key) == "of " + key + " again");
            CHECK_IN_THREAD(served::Finalize(nullptr, 0) == PMIX_SUCCESS);
        }
    });
    CHECK(served::Initialized() == 0);
    CHECK(served::Commit() == PMIX_ERR_INIT);
    CHECK(served::Finalize(nullptr, 0) == PMIX_ERR_INIT);
}

TEST_CASE("a rank's overlapping fences each take a round", "[calls]") {
    constexpr unsigned threads = 4;
    constexpr unsigned fences_each = 25;
    JobOfTwo job(GENERATE(1, 2));
    REQUIRE(served::Init(nullptr, nullptr, 0) == PMIX_SUCCESS);
    std::atomic<unsigned> peer_entered = 0;
    std::atomic<unsigned> passed = 0;
    in_threads(threads + 1, [&](uint32_t thread) {
        for (unsigned round = 0; thread == threads && round < threads * fences_each; ++round) {
            ++peer_entered;
            CHECK_IN_THREAD(job.peer.fence() == PMIX_SUCCESS);
        }
        for (unsigned round = 0; thread < threads && round < fences_each; ++round) {
            Completion fence;
            if (round % 2 == thread % 2)
                Completion::of_operation(served::Fence(nullptr, 0, nullptr, 0), &fence);
            else
                served::Fence_nb(nullptr, 0, nullptr, 0, Completion::of_operation, &fence);
            CHECK_IN_THREAD(fence.await() == PMIX_SUCCESS);
            const unsigned count = ++passed;
            CHECK_IN_THREAD(count <= peer_entered);
        }
    });
    CHECK_FALSE(job.shells.is_waiting(0));
    CHECK(served::Finalize(nullptr, 0) == PMIX_SUCCESS);
}

TEST_CASE("a Get that waits holds up no later call", "[calls]") {
    const JobOfTwo job(GENERATE(1, 2));
    const pmix_proc_t peer = job.proc(1);
    REQUIRE(served::Init(nullptr, nullptr, 0) == PMIX_SUCCESS);
    Completion slow;
    Completion quick;
    served::Get_nb(&peer, "slow", nullptr, 0, Completion::of_get, &slow);
    served::Get_nb(&peer, "quick", nullptr, 0, Completion::of_get, &quick);
    auto blocking = std::async(std::launch::async, [&] { return get_text(peer, "quick"); });

    job.peer.commit("quick", "first");
    CHECK(quick.await() == PMIX_SUCCESS);
    CHECK(quick.text == "first");
    CHECK(blocking.get() == "first");
    CHECK_FALSE(slow.done);
    job.peer.commit("slow", "second");
    CHECK(slow.await() == PMIX_SUCCESS);
    CHECK(slow.text == "second");
    CHECK(served::Finalize(nullptr, 0) == PMIX_SUCCESS);
}

TEST_CASE("Finalize ends the calls that are still open", "[calls]") {
    JobOfTwo job(GENERATE(1, 2));
    const pmix_proc_t peer = job.proc(1);
    REQUIRE(served::Init(nullptr, nullptr, 0) == PMIX_SUCCESS);
    auto blocking = std::async(std::launch::async, [&] { return get_text(peer, "never"); });
    wait_until([&] { return job.shells.is_waiting(0); });
    std::array<Completion, 3> calls;
    served::Get_nb(&peer, "never", nullptr, 0, Completion::of_get, &calls[0]);
    served::Fence_nb(nullptr, 0, nullptr, 0, Completion::of_operation, &calls[1]);
    served::Fence_nb(nullptr, 0, nullptr, 0, Completion::of_operation, &calls[2]);

    CHECK(served::Finalize(nullptr, 0) == PMIX_SUCCESS);
    for (const Completion& call : calls) {
        CHECK(call.done);
        CHECK(call.status == PMIX_ERR_LOST_CONNECTION);
    }
    CHECK(blocking.get() == Task::failure(PMIX_ERR_LOST_CONNECTION));
}

TEST_CASE("each thread's events reach its own handler", "[calls]") {
    constexpr uint32_t threads = 4;
    constexpr unsigned rounds = 20;
    static std::array<unsigned, threads> handled; // by the callback thread alone
    handled = {};
    const pmix_notification_fn_t handler =
        [](size_t, pmix_status_t code, const pmix_proc_t*, pmix_info_t*, size_t, pmix_info_t*,
           size_t, pmix_event_notification_cbfunc_fn_t done, void* data) {
            ++handled.at(code - 1);
            done(PMIX_SUCCESS, nullptr, 0, nullptr, nullptr, data);
        };
    const JobOfTwo job(1);
    REQUIRE(served::Init(nullptr, nullptr, 0) == PMIX_SUCCESS);
    in_threads(threads, [&](uint32_t thread) {
        auto code = static_cast<pmix_status_t>(thread + 1);
        for (unsigned round = 0; round < rounds; ++round) {
            const pmix_status_t reference =
                served::Register_event_handler(&code, 1, nullptr, 0, handler, nullptr, nullptr);
            Completion event;
            served::Notify_event(code, nullptr, PMIX_RANGE_PROC_LOCAL, nullptr, 0,
                                 Completion::of_operation, &event);
            CHECK_IN_THREAD(event.await() == PMIX_SUCCESS);
            CHECK_IN_THREAD(served::Deregister_event_handler(reference, nullptr, nullptr) ==
                            PMIX_SUCCESS);
        }
    });
    CHECK(served::Finalize(nullptr, 0) == PMIX_SUCCESS);
    for (const unsigned count : handled)
        CHECK(count == rounds);
}
