#include "network.hpp"

#include <catch2/catch.hpp>
#include <fmt/core.h>

using namespace jobshell;
using namespace jobshell::test;

namespace {

constexpr uint32_t usual_fanout = 32;

Layout regular_layout(uint32_t nodes) {
    std::vector<NodeId> node_of_each_rank;
    for (NodeId node = 0; node < nodes; ++node)
        node_of_each_rank.insert(node_of_each_rank.end(), ranks_per_node, node);
    return Layout(node_of_each_rank);
}

// Of a full tree with this many shells.
uint32_t levels_below_root(uint32_t shells, uint32_t fanout) {
    uint32_t levels = 0;
    for (uint64_t held = 1; held < shells; held = held * fanout + 1)
        ++levels;
    return levels;
}

// Runs fences as nodes would, and checks each release.
class Job {
public:
    struct Series {
        RankSet group;
        uint64_t rounds = 1;
        bool collect = false;
    };

    Job(uint32_t nodes, std::optional<NodeId> root_node, uint32_t fanout, unsigned seed)
        : layout(regular_layout(nodes)), shape(nodes, root_node, fanout),
          network(shape, layout, seed,
                  [this](NodeId node, const FenceStep& step) { check_release(node, step); }) {}

    RankSet everyone() const { return RankSet::range(0, layout.size()); }

    // A node enters the next round as soon as it is released from the last.
    void start(const Series& series) {
        Progress& progress = groups_[series.group] = {series};
        for (const RankSet::Range& range : series.group.ranges())
            for (NodeId node = layout.node_of(range.first); node <= layout.node_of(range.end - 1);
                 ++node)
                progress.released[node] = 0;
        for (const auto& [node, round] : progress.released)
            enter(progress, node, 1);
    }

    // The nodes that are through all of a group's rounds.
    std::vector<NodeId> finished(const RankSet& group) const {
        const Progress& progress = groups_.at(group);
        std::vector<NodeId> nodes;
        for (const auto& [node, round] : progress.released)
            if (round == progress.series.rounds)
                nodes.push_back(node);
        return nodes;
    }
    bool is_finished(const RankSet& group) const {
        return finished(group).size() == groups_.at(group).released.size();
    }

    const Layout layout;
    const TreeShape shape;
    Network network;

private:
    struct Progress {
        Series series;
        std::map<NodeId, uint64_t> released;
        std::map<uint64_t, size_t> entered;   // by round
        std::map<uint64_t, std::string> data; // by round, once it has been checked
    };

    static uint32_t contribution(NodeId node, uint64_t round) { return round << 24 | node; }

    void enter(Progress& progress, NodeId node, uint64_t round) {
        const uint32_t word = contribution(node, round);
        const size_t size = progress.series.collect ? sizeof word : 0;
        ++progress.entered[round];
        network.enter(node, {{FrontEndKind::native, progress.series.group, round},
                             {reinterpret_cast<const char*>(&word), size}});
    }

    static void check_data(const Progress& progress, const FenceStep& step) {
        std::vector<uint32_t> expected;
        for (const auto& [node, round] : progress.released)
            if (progress.series.collect)
                expected.push_back(contribution(node, step.id.round));
        REQUIRE(step.data.size() == expected.size() * sizeof(uint32_t));
        std::vector<uint32_t> words(expected.size());
        step.data.copy(reinterpret_cast<char*>(words.data()), step.data.size());
        std::sort(words.begin(), words.end());
        REQUIRE((words == expected));
    }

    void check_release(NodeId node, const FenceStep& step) {
        Progress& progress = groups_.at(step.id.group);
        const uint64_t round = ++progress.released.at(node);
        const auto [known, is_first] = progress.data.try_emplace(round, step.data);
        if (is_first) {
            REQUIRE(progress.entered[round] == progress.released.size());
            check_data(progress, step);
        }
        if (step.id.round != round || step.data != known->second)
            FAIL("node " << node << " got another round's release, or other data, in " << round);
        if (round < progress.series.rounds)
            enter(progress, node, round + 1);
    }

    std::map<RankSet, Progress> groups_;
};

RankSet random_group(std::mt19937& random, uint32_t job_size) {
    // Narrow groups turn low in the tree, and wide ones at the root.
    const uint32_t width = std::max(job_size >> random() % 12, 1U);
    const Rank first = random() % (job_size - width + 1);
    std::vector<Rank> ranks(1 + random() % 30);
    for (Rank& rank : ranks)
        rank = first + random() % width;
    return RankSet(ranks);
}

void check_mixed_fences(Job& job, unsigned seed, const Job::Series& whole, unsigned subsets) {
    std::mt19937 random(seed);
    std::set<RankSet> groups;
    while (groups.size() < subsets)
        groups.insert(random_group(random, job.layout.size()));
    groups.erase(job.everyone());
    job.start(whole);
    for (const RankSet& group : groups)
        job.start({group, 3, true});
    job.network.run();
    CHECK(job.is_finished(job.everyone()));
    for (const RankSet& group : groups)
        CHECK(job.is_finished(group));
}

} // namespace

TEST_CASE("a fence takes two messages a shell, and hops grow with the logarithm", "[scale]") {
    fmt::print("One fence, with {} ranks a node and a fan-out of {}. A collecting one takes 4 "
               "bytes from each node.\n{:>7}{:>10}{:>6}{:>12}{:>10}{:>18}\n",
               ranks_per_node, usual_fanout, "nodes", "messages", "hops", "most links", "bytes",
               "bytes, collecting");
    for (const uint32_t nodes : {100, 1'000, 10'000}) {
        CAPTURE(nodes);
        Job job(nodes, 0, usual_fanout, nodes);
        std::map<bool, Network::Traffic> traffic;
        for (const bool collect : {false, true}) {
            job.start({job.everyone(), 1, collect});
            traffic[collect] = job.network.run();
            CHECK(job.is_finished(job.everyone()));
            CHECK(traffic[collect].messages == 2 * (nodes - 1));
            CHECK(traffic[collect].hops == 2 * levels_below_root(nodes, usual_fanout));
        }
        CHECK(traffic[false].bytes <= traffic[false].messages * 10);
        CHECK(job.network.most_links() <= usual_fanout + 1);
        fmt::print("{:>7}{:>10}{:>6}{:>12}{:>10}{:>18}\n", nodes, traffic[false].messages,
                   traffic[false].hops, job.network.most_links(), traffic[false].bytes,
                   traffic[true].bytes);
    }
}

TEST_CASE("rounds and groups stay apart on 10,000 nodes", "[scale]") {
    Job job(10'000, std::nullopt, usual_fanout, 1);
    check_mixed_fences(job, 1, {job.everyone(), 3}, 100);
}

TEST_CASE("fences hold in a tree of any shape", "[scale]") {
    for (unsigned seed = 0; seed < 100; ++seed) {
        CAPTURE(seed);
        std::mt19937 random(seed);
        const uint32_t nodes = 1 + random() % 60;
        const uint32_t fanout = 1 + random() % 5;
        const auto root_node = seed % 3 == 0 ? std::nullopt : std::optional<NodeId>(seed % nodes);
        Job job(nodes, root_node, fanout, seed);
        job.start({job.everyone()});
        const bool turns_below_root = !root_node && job.shape.position_of(0).children.size() == 1;
        CHECK(job.network.run().hops ==
              2 * (levels_below_root(job.shape.size(), fanout) - (turns_below_root ? 1 : 0)));
        check_mixed_fences(job, seed, {job.everyone(), 4, true}, 5);
        CHECK(job.network.most_links() <= fanout + 1);
    }
}

TEST_CASE("a lost link holds back exactly those who depend on it", "[scale]") {
    constexpr uint32_t nodes = 10'000;
    Job job(nodes, 0, usual_fanout, 2);
    const TreeShape::Subtree cut_off = job.shape.position_of(0).children.at(5);
    const auto ranks_of = [](NodeId first, uint32_t count) {
        return RankSet::range(first * ranks_per_node, count * ranks_per_node);
    };
    const RankSet inside = ranks_of(cut_off.top, 20);
    const RankSet outside = ranks_of(cut_off.end, 20);
    const bool upward = GENERATE(true, false);
    if (upward)
        job.network.lose_link_up(cut_off.top);
    else
        job.network.lose_link_down(cut_off.top);

    job.start({job.everyone()});
    job.start({inside, 2, true});
    job.start({outside, 2, true});
    job.network.run();
    std::vector<NodeId> expected;
    for (NodeId node = 0; node < nodes && !upward; ++node)
        if (!cut_off.contains(node))
            expected.push_back(node);
    CHECK((job.finished(job.everyone()) == expected));
    CHECK(job.is_finished(inside));
    CHECK(job.is_finished(outside));
}
