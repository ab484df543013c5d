#include "support/rank_set.hpp"

#include <algorithm>

namespace jobshell {

RankSet::RankSet(std::vector<Rank> ranks) {
    std::sort(ranks.begin(), ranks.end());
    for (const Rank rank : ranks) {
        if (ranges_.empty() || rank > ranges_.back().end)
            ranges_.push_back({rank, rank});
        ranges_.back().end = rank + 1;
    }
}

RankSet RankSet::range(Rank first, uint32_t count) {
    RankSet set;
    if (count > 0)
        set.ranges_.push_back({first, first + count});
    return set;
}

RankSet RankSet::operator|(const RankSet& other) const {
    std::vector<Range> all;
    std::merge(ranges_.begin(), ranges_.end(), other.ranges_.begin(), other.ranges_.end(),
               std::back_inserter(all));
    RankSet both;
    for (const Range& range : all) {
        if (both.empty() || both.ranges_.back().end < range.first)
            both.ranges_.push_back(range);
        both.ranges_.back().end = std::max(both.ranges_.back().end, range.end);
    }
    return both;
}

RankSet RankSet::operator-(const RankSet& other) const {
    RankSet rest;
    auto hole = other.ranges_.begin();
    for (Range range : ranges_) {
        for (; hole != other.ranges_.end() && hole->first < range.end; ++hole) {
            if (range.first < hole->first)
                rest.ranges_.push_back({range.first, hole->first});
            range.first = std::max(range.first, hole->end);
            if (hole->end > range.end) // it reaches into the next range
                break;
        }
        if (range.first < range.end)
            rest.ranges_.push_back(range);
    }
    return rest;
}

uint32_t RankSet::size() const {
    uint32_t count = 0;
    for (const Range& range : ranges_)
        count += range.end - range.first;
    return count;
}

bool RankSet::overlaps(Range other) const {
    const auto found =
        std::partition_point(ranges_.begin(), ranges_.end(),
                             [&](const Range& range) { return range.end <= other.first; });
    return found != ranges_.end() && found->first < other.end;
}

bool RankSet::overlaps(const RankSet& other) const {
    return std::any_of(ranges_.begin(), ranges_.end(),
                       [&](const Range& range) { return other.overlaps(range); });
}

std::vector<Rank> RankSet::list() const {
    std::vector<Rank> ranks;
    for (const Range& range : ranges_)
        for (Rank rank = range.first; rank < range.end; ++rank)
            ranks.push_back(rank);
    return ranks;
}

bool RankSet::valid_for(uint32_t job_size) const {
    Rank lowest = 0;
    for (const Range& range : ranges_) {
        if (range.first < lowest || range.end <= range.first || range.end > job_size)
            return false;
        lowest = range.end + 1;
    }
    return !empty();
}

std::string RankSet::text() const {
    std::string text;
    for (const Range& range : ranges_) {
        text.append(text.empty() ? "" : ",").append(std::to_string(range.first));
        if (range.end - range.first > 1)
            text.append("-").append(std::to_string(range.end - 1));
    }
    return text;
}

std::string RankSet::phrase() const {
    constexpr size_t most_ranges = 12;
    RankSet shown = *this;
    shown.ranges_.resize(std::min(ranges_.size(), most_ranges));
    std::string words = (size() == 1 ? "rank " : "ranks ") + shown.text();
    if (shown != *this)
        words += " and " + std::to_string(size() - shown.size()) + " more";
    return words;
}

} // namespace jobshell
