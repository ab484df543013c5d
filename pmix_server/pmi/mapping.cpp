#include "pmix_server/pmi/mapping.hpp"

namespace jobshell::pmi {
namespace {

bool repeats_every(const Layout& layout, uint32_t period) {
    for (Rank rank = period; rank < layout.size(); ++rank)
        if (layout.node_of(rank) != layout.node_of(rank - period))
            return false;
    return true;
}

} // namespace

// A reader repeats the list until it covers the job, so it can end after the layout's first period.
// MPICH 4.0 repeats it from the first entry that names node 0.
std::optional<std::string> process_mapping(const Layout& layout, size_t limit) {
    const bool may_repeat = layout.node_of(0) == 0;
    std::string text = "(vector";
    uint32_t covered = 0;
    for (const Layout::Block& block : layout.blocks()) {
        for (uint32_t round = 0; round < block.rounds; ++round) {
            text += ",(" + std::to_string(block.first_node) + "," + std::to_string(block.nodes) +
                    "," + std::to_string(block.ranks_per_node) + ")";
            covered += block.nodes * block.ranks_per_node;
            if (text.size() + 1 > limit)
                return std::nullopt;
            if (may_repeat && repeats_every(layout, covered))
                return text + ")";
        }
    }
    return text + ")";
}

} // namespace jobshell::pmi
