#include "shell/inspect/stack_tree.hpp"

#include "support/wire.hpp"

#include <algorithm>
#include <map>

namespace jobshell::inspect {
namespace {

using Key =
    std::tuple<uint32_t, std::string, std::string, std::string, bool, uint32_t, Frame::Kind>;

Key key_of(uint32_t caller, const Frame& frame) {
    const bool is_range = frame.last_line != 0;
    return {caller,     frame.function, frame.library,
            frame.file, is_range,       is_range ? 0 : frame.line,
            frame.kind};
}

} // namespace

RankSet united(const RankSet& a, const RankSet& b) {
    std::vector<RankSet::Range> sorted;
    std::merge(a.ranges().begin(), a.ranges().end(), b.ranges().begin(), b.ranges().end(),
               std::back_inserter(sorted));
    RankSet all;
    std::vector<RankSet::Range>& ranges = std::get<0>(RankSet::fields(all));
    for (const RankSet::Range& range : sorted) {
        if (ranges.empty() || range.first > ranges.back().end)
            ranges.push_back(range);
        ranges.back().end = std::max(ranges.back().end, range.end);
    }
    return all;
}

void StackTree::add(const RankSet& ranks, const Stack& stack) {
    StackTree chain;
    for (const Frame& frame : stack)
        chain.nodes_.push_back({static_cast<uint32_t>(chain.nodes_.size()), frame, RankSet()});
    if (!stack.empty())
        chain.nodes_.back().ranks = ranks;
    merge(chain);
}

void StackTree::merge(const StackTree& other) {
    std::map<Key, uint32_t> numbers;
    for (uint32_t index = 0; index < nodes_.size(); ++index)
        numbers.emplace(key_of(nodes_[index].caller, nodes_[index].frame), index + 1);

    std::vector<uint32_t> ours{0}; // maps the other tree's node numbers to ours
    std::vector<size_t> depths{0};
    for (const Node& theirs : other.nodes_) {
        if (theirs.caller >= ours.size() || depths[theirs.caller] >= most_frames ||
            !(theirs.ranks.empty() || theirs.ranks.valid_for(max_job_ranks)))
            throw wire::Malformed();
        depths.push_back(depths[theirs.caller] + 1);
        const uint32_t caller = ours[theirs.caller];
        const auto [entry, is_new] =
            numbers.emplace(key_of(caller, theirs.frame), nodes_.size() + 1);
        if (is_new)
            nodes_.push_back({caller, theirs.frame, RankSet()});
        Node& node = nodes_[entry->second - 1];
        node.ranks = united(node.ranks, theirs.ranks);
        node.frame.line = std::min(node.frame.line, theirs.frame.line);
        node.frame.last_line = std::max(node.frame.last_line, theirs.frame.last_line);
        ours.push_back(entry->second);
    }
}

std::vector<StackTree::Group> StackTree::groups() const {
    std::vector<Group> groups;
    for (uint32_t index = 0; index < nodes_.size(); ++index) {
        if (nodes_[index].ranks.empty())
            continue;
        Group& group = groups.emplace_back();
        group.ranks = nodes_[index].ranks;
        for (uint32_t number = index + 1; number != 0; number = nodes_[number - 1].caller) {
            if (nodes_[number - 1].caller >= number)
                throw wire::Malformed();
            group.stack.push_back(nodes_[number - 1].frame);
        }
        std::reverse(group.stack.begin(), group.stack.end());
    }
    std::ranges::stable_sort(groups, {}, [](const Group& group) {
        return std::tuple(group.stack[0].kind != Frame::Kind::call, -int64_t{group.ranks.size()},
                          group.ranks.ranges()[0].first);
    });
    return groups;
}

} // namespace jobshell::inspect
