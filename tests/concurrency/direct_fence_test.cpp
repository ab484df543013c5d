// Direct fences with the real client, shells and sockets, on a network that misbehaves.

#include "task.hpp"
#include "threads.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <random>

using namespace jobshell;
using namespace jobshell::native;
using namespace jobshell::test;

extern "C" ssize_t __real_sendto(int, const void*, size_t, int, const sockaddr*, socklen_t);
extern "C" int __real_poll(pollfd*, nfds_t, int);

namespace {

struct Packet {
    int socket = -1;
    std::string bytes;
    std::string address;

    Datagram::Kind kind() const { return static_cast<Datagram::Kind>(bytes.at(0) & 3); }
    void send() const {
        __real_sendto(socket, bytes.data(), bytes.size(), 0,
                      reinterpret_cast<const sockaddr*>(address.data()), address.size());
    }
};

// Set these before the shells start. They are called from many threads.
struct Interceptor {
    static inline std::function<void(const Packet&)> on_send;
    static inline std::function<void()> on_wait;
    static inline std::atomic<unsigned> expired_waits;

    Interceptor() { expired_waits = 0; }
    Interceptor(const Interceptor&) = delete;
    Interceptor& operator=(const Interceptor&) = delete;
    ~Interceptor() {
        on_send = nullptr;
        on_wait = nullptr;
    }
};

// Checks each collecting fence: nobody leaves early, and everybody gets every value.
class CheckedFences {
public:
    explicit CheckedFences(uint32_t ranks) : entered_(ranks), passed_(ranks) {}

    void pass(const Task& task, uint64_t round, size_t padding = 0) {
        // One key is new, and the others are put again.
        const std::array keys{"new" + std::to_string(round), "old" + std::to_string(round % 2)};
        for (const std::string& key : keys)
            task.commit(key, value(task->rank, round));
        task.commit("padding", std::string(padding, 'x'));
        entered_[task->rank] = round;
        CHECK_IN_THREAD(task.fence(true) == PMIX_SUCCESS);
        for (Rank owner = 0; owner < entered_.size(); ++owner) {
            CHECK_IN_THREAD(entered_[owner] >= round);
            for (const std::string& key : keys)
                CHECK_IN_THREAD(task.get_here(owner, key) == value(owner, round));
        }
        passed_[task->rank] = round;
    }

    size_t count_passed(uint64_t round) const {
        return std::ranges::count_if(passed_, [=](const auto& last) { return last >= round; });
    }

private:
    static std::string value(Rank rank, uint64_t round) {
        return "secret " + std::to_string(rank) + "/" + std::to_string(round);
    }

    std::vector<std::atomic<uint64_t>> entered_;
    std::vector<std::atomic<uint64_t>> passed_;
};

bool is_direct(const Task& task) {
    return task->memory.control().first_direct_round != 0;
}

// Nodes learn of it in the same round. Returns the next.
uint64_t fence_until_direct(const Task& task) {
    uint64_t round = 1;
    for (; !is_direct(task); ++round)
        CHECK_IN_THREAD(task.fence() == PMIX_SUCCESS);
    return round;
}

} // namespace

extern "C" ssize_t __wrap_sendto(int socket, const void* bytes, size_t size, int flags,
                                 const sockaddr* to, socklen_t to_size) {
    if (!Interceptor::on_send)
        return __real_sendto(socket, bytes, size, flags, to, to_size);
    Interceptor::on_send({socket,
                          {static_cast<const char*>(bytes), size},
                          {reinterpret_cast<const char*>(to), to_size}});
    return static_cast<ssize_t>(size);
}

extern "C" int __wrap_poll(pollfd* fds, nfds_t count, int timeout) {
    if (Interceptor::on_wait && count == 2)
        Interceptor::on_wait();
    const int ready = __real_poll(fds, count, timeout);
    Interceptor::expired_waits += ready == 0 ? 1 : 0;
    return ready;
}

TEST_CASE("collecting fences come to pass with no message between shells", "[direct]") {
    const uint32_t nodes = GENERATE(2, 5);
    constexpr uint32_t ranks = 7;
    const Interceptor interceptor;
    Interceptor::on_send = [](const Packet& packet) {
        CHECK_IN_THREAD(packet.bytes.find("secret") == std::string::npos);
        packet.send();
    };
    Shells shells(nodes, ranks);
    CheckedFences fences(ranks);
    // A busy machine makes some rounds late enough to be relayed, so this waits for a quiet run.
    std::atomic<uint64_t> last_round = UINT64_MAX;
    in_threads(ranks, [&](Rank rank) {
        const Task task(shells, rank);
        uint64_t messages = 0;
        for (uint64_t round = 1, quiet = 0; round <= last_round; ++round) {
            fences.pass(task, round);
            const uint64_t before = std::exchange(messages, shells.messages_sent());
            quiet = messages == before ? quiet + 1 : 0;
            if (rank == 0 && quiet == 10)
                last_round = round + 1;
        }
        CHECK_IN_THREAD(is_direct(task));
    });
}

TEST_CASE("nodes agree on the first direct round, whichever of them comes last", "[direct]") {
    constexpr uint32_t nodes = 3;
    const Rank last = GENERATE(0, 1, 2);
    CAPTURE(last);
    Shells shells(nodes, nodes);
    std::array<uint64_t, nodes> first_rounds{};
    in_threads(nodes, [&](Rank rank) {
        const Task task(shells, rank);
        while (!is_direct(task)) {
            for (Rank other = 0; rank == last && other < nodes; ++other)
                wait_until([&] { return other == last || shells.is_waiting(other); });
            CHECK_IN_THREAD(task.fence() == PMIX_SUCCESS);
        }
        first_rounds[rank] = task->memory.control().first_direct_round;
    });
    CHECK(std::ranges::count(first_rounds, first_rounds[0]) == nodes);
}

TEST_CASE("fences hold when datagrams are lost, late, repeated or forged", "[direct]") {
    const unsigned seed = GENERATE(range(0, 6));
    CAPTURE(seed);
    const uint32_t nodes = 2 + seed % 3;
    const uint32_t ranks = nodes + seed;
    std::mutex mutex;
    std::mt19937 random(seed);
    std::vector<Packet> earlier;
    std::map<int, Fd> kept_sockets; // a rank may have closed its own when a packet is repeated
    const Interceptor interceptor;
    Interceptor::on_send = [&](const Packet& packet) {
        const std::lock_guard lock(mutex);
        Packet forged = packet;
        if (random() % 2 == 0)
            forged.bytes[random() % forged.bytes.size()] ^= static_cast<char>(1 << random() % 8);
        else
            forged.bytes.resize(random() % forged.bytes.size());
        forged.send();
        if (random() % 40 != 0)
            packet.send();
        Fd& kept = kept_sockets[packet.socket];
        if (!kept)
            kept = duplicate(packet.socket);
        earlier.push_back({kept.get(), packet.bytes, packet.address});
        // One of the last few comes again or at last, and any other goes to the wrong node.
        earlier[earlier.size() - 1 - random() % std::min<size_t>(earlier.size(), 8)].send();
        Packet{packet.socket, earlier[random() % earlier.size()].bytes, packet.address}.send();
    };
    Shells shells(nodes, ranks);
    CheckedFences fences(ranks);
    in_threads(ranks, [&](Rank rank) {
        const Task task(shells, rank);
        std::mt19937 own(seed * 100 + rank);
        for (uint64_t round = fence_until_direct(task); round <= 80; ++round)
            fences.pass(task, round, own() % 50 == 0 ? max_direct_data : 0);
    });
}

TEST_CASE("a leader that stops or dies at any step holds back no other rank", "[direct]") {
    using Kind = Datagram::Kind;
    enum class Step : uint8_t {
        before_arrival,
        after_arrival,
        waiting,
        before_release,
        amid_release
    };
    struct Killed {};
    const Step step = GENERATE(Step::before_arrival, Step::after_arrival, Step::waiting,
                               Step::before_release, Step::amid_release);
    const bool dies = GENERATE(false, true);
    // With two nodes, the one release is also the last thing that its leader sends.
    const uint32_t nodes = GENERATE(2, 3);
    const uint32_t ranks = nodes == 2 ? 4 : 3;
    CAPTURE(step, dies, nodes);

    CheckedFences fences(ranks);
    static thread_local uint64_t round = 0;
    std::atomic<uint64_t> last_round = UINT64_MAX;
    const auto reach = [&](Step reached) {
        uint64_t unset = UINT64_MAX;
        if (reached != step || !last_round.compare_exchange_strong(unset, round + 3))
            return;
        if (dies)
            throw Killed();
        wait_until([&] { return fences.count_passed(round) == ranks - 1; });
    };
    const Interceptor interceptor;
    Interceptor::on_wait = [&] { reach(Step::waiting); };
    Interceptor::on_send = [&](const Packet& packet) {
        const Kind kind = packet.kind();
        if (kind != Kind::probe)
            reach(kind == Kind::arrival ? Step::before_arrival : Step::before_release);
        packet.send();
        if (kind != Kind::probe)
            reach(kind == Kind::arrival ? Step::after_arrival : Step::amid_release);
    };
    Shells shells(nodes, ranks);
    in_threads(ranks, [&](Rank rank) {
        auto task = std::make_unique<Task>(shells, rank);
        for (round = fence_until_direct(*task); round <= last_round; ++round) {
            try {
                fences.pass(*task, round);
            } catch (const Killed&) { // a new process takes the rank's place, as in a script
                task.reset();
                wait_until([&] { return fences.count_passed(round) == ranks - 1; });
                wait_until([&] { return !shells.is_waiting(rank); });
                task = std::make_unique<Task>(shells, rank);
            }
        }
    });
    CHECK(fences.count_passed(last_round) == ranks);
}

TEST_CASE("fences go through the shells where a firewall drops datagrams", "[direct]") {
    const bool passes_probes = GENERATE(false, true);
    constexpr uint64_t rounds = 100;
    const Interceptor interceptor;
    Interceptor::on_send = [&](const Packet& packet) {
        if (packet.kind() == Datagram::Kind::probe && passes_probes)
            packet.send();
    };
    Shells shells(2, 4);
    CheckedFences fences(4);
    in_threads(4, [&](Rank rank) {
        const Task task(shells, rank);
        for (uint64_t round = 1; round <= rounds; ++round)
            fences.pass(task, round);
        CHECK_IN_THREAD(is_direct(task) == passes_probes);
    });
    CHECK(Interceptor::expired_waits <= (passes_probes ? rounds / 3 : 0));
}

TEST_CASE("a direct fence that lacks a rank times out, shows who is missing, and fails with it",
          "[direct]") {
    Shells shells(2, 3);
    const std::array<Task, 3> tasks{{{shells, 0}, {shells, 1}, {shells, 2}}};
    std::atomic<uint64_t> round = 0;
    in_threads(3, [&](Rank rank) { round = fence_until_direct(tasks[rank]); });

    // Rank 1 leads its node, so its call still counts when it tries again.
    CHECK(tasks[1].fence(false, Duration(5)) == PMIX_ERR_TIMEOUT);
    CHECK(tasks[0].fence(false, Duration(5)) == PMIX_ERR_TIMEOUT);
    in_threads(3, [&](Rank rank) { CHECK_IN_THREAD(tasks[rank].fence() == PMIX_SUCCESS); });

    in_threads(3, [&](Rank rank) {
        if (rank != 2) {
            CHECK_IN_THREAD(tasks[rank].fence() == PMIX_ERR_UNREACH);
            return;
        }
        wait_until([&] { return shells.is_waiting(0) && shells.is_waiting(1); });
        const FenceId fence = shells.waits_of(1).at(0).fence.value();
        CHECK_IN_THREAD(fence.round == round + 1);
        for (const Rank other : {0, 1, 2})
            shells.with_namespace_of(other, [&](Namespace& nspace) {
                CHECK_IN_THREAD(nspace.is_missing(other, fence) == (other == 2));
            });
        shells.abandon(2);
    });
}
