#include "support/layout.hpp"

#include <algorithm>

namespace jobshell {
namespace {

using Block = Layout::Block;

// Folds each block into the one before it wherever `absorb` can.
template <class Absorb>
std::vector<Block> folded(const std::vector<Block>& blocks, Absorb absorb) {
    std::vector<Block> result;
    for (const Block& block : blocks)
        if (result.empty() || !absorb(result.back(), block))
            result.push_back(block);
    return result;
}

bool covers(const Block& block, NodeId node) {
    return node >= block.first_node && node - block.first_node < block.nodes;
}

} // namespace

Layout::Layout(const std::vector<NodeId>& node_of_each_rank) {
    std::vector<Block> runs;
    for (const NodeId node : node_of_each_rank) {
        if (runs.empty() || runs.back().first_node != node)
            runs.push_back({node, 1, 0, 1});
        ++runs.back().ranks_per_node;
    }
    const auto sweeps = folded(runs, [](Block& last, const Block& next) {
        const bool continues = next.first_node == last.first_node + last.nodes &&
                               next.ranks_per_node == last.ranks_per_node;
        last.nodes += continues ? 1 : 0;
        return continues;
    });
    blocks_ = folded(sweeps, [](Block& last, const Block& next) {
        const bool repeats = next == Block{last.first_node, last.nodes, last.ranks_per_node, 1};
        last.rounds += repeats ? 1 : 0;
        return repeats;
    });
    for (const Block& block : blocks_)
        first_ranks_.push_back(first_ranks_.back() + block.size());
}

size_t Layout::block_of(Rank rank) const {
    return std::upper_bound(first_ranks_.begin(), first_ranks_.end(), rank) - first_ranks_.begin() -
           1;
}

NodeId Layout::node_of(Rank rank) const {
    const size_t index = block_of(rank);
    const Block& block = blocks_.at(index);
    return block.first_node + (rank - first_ranks_[index]) / block.ranks_per_node % block.nodes;
}

uint32_t Layout::local_rank_of(Rank rank) const {
    const size_t index = block_of(rank);
    const Block& block = blocks_.at(index);
    const uint32_t offset = rank - first_ranks_[index];
    const uint32_t round = offset / (block.ranks_per_node * block.nodes);
    return count_on(node_of(rank), index) + round * block.ranks_per_node +
           offset % block.ranks_per_node;
}

uint32_t Layout::count_on(NodeId node) const {
    return count_on(node, blocks_.size());
}

uint32_t Layout::count_on(NodeId node, size_t leading_blocks) const {
    uint32_t count = 0;
    for (size_t index = 0; index < leading_blocks; ++index)
        if (covers(blocks_[index], node))
            count += blocks_[index].ranks_per_node * blocks_[index].rounds;
    return count;
}

std::vector<uint32_t> Layout::counts(size_t nodes) const {
    std::vector<uint32_t> counts(nodes);
    for (const Block& block : blocks_)
        for (NodeId node = block.first_node; node < block.first_node + block.nodes; ++node)
            counts.at(node) += block.ranks_per_node * block.rounds;
    return counts;
}

std::vector<Rank> Layout::ranks_on(NodeId node) const {
    std::vector<Rank> ranks;
    for (size_t index = 0; index < blocks_.size(); ++index) {
        const Block& block = blocks_[index];
        for (uint32_t round = 0; covers(block, node) && round < block.rounds; ++round) {
            const uint32_t turn = round * block.nodes + node - block.first_node;
            for (uint32_t offset = 0; offset < block.ranks_per_node; ++offset)
                ranks.push_back(first_ranks_[index] + turn * block.ranks_per_node + offset);
        }
    }
    return ranks;
}

} // namespace jobshell
