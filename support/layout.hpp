#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <vector>

namespace jobshell {

using Rank = uint32_t;
using NodeId = uint32_t;

constexpr uint32_t max_job_ranks = 1U << 24;
constexpr uint32_t max_node_ranks = 65535; // PMIx holds a local rank in 16 bits

// Which of a job's apps a rank belongs to. They are in order, and each has a `first_rank`.
uint32_t app_index(const auto& apps, Rank rank) {
    return std::ranges::partition_point(apps,
                                        [=](const auto& app) { return app.first_rank <= rank; }) -
           apps.begin() - 1;
}

// Which node runs each rank. A regular layout is one block, whatever the number of ranks.
class Layout {
public:
    // Deals `ranks_per_node` consecutive ranks to each of `nodes` consecutive nodes, `rounds`
    // times.
    struct Block {
        NodeId first_node = 0;
        uint32_t nodes = 0;
        uint32_t ranks_per_node = 0;
        uint32_t rounds = 1;

        uint32_t size() const { return nodes * ranks_per_node * rounds; }
        bool operator==(const Block&) const = default;
    };

    Layout() = default;
    explicit Layout(const std::vector<NodeId>& node_of_each_rank);

    const std::vector<Block>& blocks() const { return blocks_; }
    uint32_t size() const { return first_ranks_.back(); }
    NodeId node_of(Rank rank) const;
    uint32_t local_rank_of(Rank rank) const;
    uint32_t count_on(NodeId node) const;
    // The count of ranks on each of the first `nodes` nodes, in one pass.
    std::vector<uint32_t> counts(size_t nodes) const;
    std::vector<Rank> ranks_on(NodeId node) const;

    static auto fields(auto& self) { return std::tie(self.blocks_, self.first_ranks_); }

private:
    size_t block_of(Rank rank) const;
    uint32_t count_on(NodeId node, size_t leading_blocks) const;

    std::vector<Block> blocks_;
    std::vector<Rank> first_ranks_{0}; // of each block, then the size
};

} // namespace jobshell
