#include "pmix_server/exchange/messages.hpp"
#include "pmix_server/native/shared/protocol.hpp"

#include <catch2/catch.hpp>

#include <random>

using namespace jobshell;

namespace {

std::string damaged(std::string bytes, std::mt19937& random) {
    for (unsigned hits = 1 + random() % 3; hits > 0; --hits) {
        const size_t place = random() % (bytes.size() + 1);
        const size_t removed = random() % 2;
        const size_t added = random() % 8 == 0 ? 10 : random() % 2;
        bytes.replace(place, removed, added, static_cast<char>(random()));
    }
    return bytes;
}

template <class Message>
void check_damage_to(const Message& message) {
    const std::string original = wire::encode(message);
    REQUIRE(wire::encode(wire::decode<Message>(original)) == original);
    std::mt19937 random(1);
    unsigned refused = 0;
    for (int trial = 0; trial < 1000; ++trial) {
        const std::string bytes = damaged(original, random);
        std::string again;
        try {
            again = wire::encode(wire::decode<Message>(bytes));
        } catch (const wire::Malformed&) {
            ++refused;
            continue;
        }
        REQUIRE(again.size() <= bytes.size());
        REQUIRE(wire::encode(wire::decode<Message>(again)) == again);
    }
    CHECK(refused > 0);
}

} // namespace

TEST_CASE("a damaged message is refused, or decodes to one no larger", "[support]") {
    const RankSet group({1, 2, 300});
    check_damage_to<PeerMessage>(FenceStep{{FrontEndKind::pmi, group, 1000}, "data"});
    check_damage_to<PeerMessage>(Fetched{3, 4, CallStatus::done, "data"});
    check_damage_to<TaskEvent>(task_event::Aborted{3, -1, "why"});
    check_damage_to(native::ClientRequest{7, native::request::Fence{group, true, Duration(500)}});
    check_damage_to(std::map<std::string, std::vector<std::string>>{{"a", {"b", ""}}, {"c", {}}});
}

TEST_CASE("numbers keep their extremes, and must fit their type", "[support]") {
    for (const int64_t number : {INT64_MIN, int64_t{-1}, int64_t{127}, int64_t{128}, INT64_MAX})
        CHECK(wire::decode<int64_t>(wire::encode(number)) == number);
    CHECK_THROWS_AS(wire::decode<uint8_t>(wire::encode(256)), wire::Malformed);
    CHECK_THROWS_AS(wire::decode<bool>(wire::encode(2)), wire::Malformed);
    CHECK_THROWS_AS(wire::decode<uint64_t>(std::string(11, '\x80') + '\0'), wire::Malformed);
    CHECK_THROWS_AS(wire::decode<std::vector<int>>(wire::encode(UINT64_MAX)), wire::Malformed);
}
