#include "support/rank_set.hpp"
#include "support/text.hpp"
#include "support/wire.hpp"

#include <catch2/catch.hpp>

#include <random>
#include <set>

using namespace jobshell;
using namespace std::chrono_literals;

TEST_CASE("a layout gives back the nodes that it was made from", "[support]") {
    std::mt19937 random(1);
    for (int trial = 0; trial < 200; ++trial) {
        std::vector<NodeId> nodes;
        for (unsigned sweep = random() % 4; sweep < 4; ++sweep) {
            const unsigned width = 1 + random() % 3;
            const unsigned first = random() % 2;
            for (unsigned turn = 0, turns = random() % 12; turn < turns; ++turn)
                nodes.push_back(first + turn / width % 3);
        }
        const auto layout = wire::decode<Layout>(wire::encode(Layout(nodes)));
        REQUIRE(layout.size() == nodes.size());
        std::map<NodeId, std::vector<Rank>> ranks;
        for (Rank rank = 0; rank < nodes.size(); ++rank) {
            REQUIRE(layout.node_of(rank) == nodes[rank]);
            REQUIRE(layout.local_rank_of(rank) == ranks[nodes[rank]].size());
            ranks[nodes[rank]].push_back(rank);
        }
        for (const auto& [node, expected] : ranks) {
            REQUIRE(layout.ranks_on(node) == expected);
            REQUIRE(layout.count_on(node) == expected.size());
        }
    }
}

TEST_CASE("rank sets read as ranges", "[support]") {
    CHECK(RankSet({7, 0, 2, 1, 1}).phrase() == "ranks 0-2,7");
    CHECK(RankSet({3}).phrase() == "rank 3");
    CHECK(RankSet({1, 2}) == RankSet::range(1, 2));
    CHECK_FALSE(RankSet({1, 4}).contains(2));
    CHECK_FALSE(RankSet({1, 4}).valid_for(4));
}

TEST_CASE("a rank set answers as a plain set does", "[support]") {
    constexpr Rank job_size = 24;
    std::mt19937 random(2);
    const auto random_ranks = [&] {
        std::vector<Rank> ranks(random() % 16);
        std::generate(ranks.begin(), ranks.end(), [&] { return random() % job_size; });
        return ranks;
    };
    for (int trial = 0; trial < 200; ++trial) {
        const std::vector<Rank> ranks = random_ranks();
        const std::vector<Rank> others = random_ranks();
        const std::set<Rank> plain(ranks.begin(), ranks.end());
        const RankSet set(ranks);
        REQUIRE(set.list() == std::vector(plain.begin(), plain.end()));
        REQUIRE(set.size() == plain.size());
        REQUIRE(set.valid_for(job_size) == !plain.empty());
        for (Rank rank = 0; rank <= job_size; ++rank)
            REQUIRE(set.contains(rank) == plain.contains(rank));
        REQUIRE(set.overlaps(RankSet(others)) ==
                std::any_of(others.begin(), others.end(),
                            [&](Rank rank) { return plain.contains(rank); }));
    }
}

TEST_CASE("a decoded rank set is valid only in its one form", "[support]") {
    std::mt19937 random(3);
    for (int trial = 0; trial < 1000; ++trial) {
        std::vector<RankSet::Range> ranges(1 + random() % 2);
        for (RankSet::Range& range : ranges)
            range = {static_cast<Rank>(random() % 8), static_cast<Rank>(random() % 8)};
        const auto set = wire::decode<RankSet>(wire::encode(ranges));
        REQUIRE(set.valid_for(8) == (set == RankSet(set.list())));
    }
}

TEST_CASE("durations are strict", "[support]") {
    CHECK(parse_duration("90") == 90s);
    CHECK(parse_duration("1.5h") == 90min);
    CHECK(parse_duration("250ms") == 250ms);
    for (const char* bad : {"", "0", "-1", "5x", "1e3", "inf", "nan", "s"})
        CHECK_FALSE(parse_duration(bad));
    CHECK(duration_text(90s) == "90s");
}

TEST_CASE("a message that is cut short is refused", "[support]") {
    using Message = std::map<std::string, std::vector<int>>;
    const Message message{{"a", {-1, 300}}, {"", {}}};
    const std::string bytes = wire::encode(message);
    CHECK(wire::decode<Message>(bytes) == message);
    for (size_t size = 0; size < bytes.size(); ++size)
        CHECK_THROWS_AS(wire::decode<Message>(bytes.substr(0, size)), wire::Malformed);
}
