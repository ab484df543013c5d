#pragma once

#include "support/layout.hpp"

#include <compare>
#include <string>

namespace jobshell {

// Ranks as sorted ranges that do not touch, so equal sets have equal forms.
class RankSet {
public:
    struct Range {
        Rank first = 0;
        Rank end = 0;

        bool operator==(const Range&) const = default;
        std::strong_ordering operator<=>(const Range& other) const {
            return std::tie(first, end) <=> std::tie(other.first, other.end);
        }
    };

    RankSet() = default;
    explicit RankSet(std::vector<Rank> ranks);
    static RankSet range(Rank first, uint32_t count);

    const std::vector<Range>& ranges() const { return ranges_; }
    bool empty() const { return ranges_.empty(); }
    uint32_t size() const;
    bool contains(Rank rank) const { return overlaps(Range{rank, rank + 1}); }
    bool overlaps(const RankSet& other) const;
    std::vector<Rank> list() const;
    RankSet operator|(const RankSet& other) const;
    RankSet operator-(const RankSet& other) const;

    // Whether a decoded set has the form above, is not empty, and lies within a job of this size.
    bool valid_for(uint32_t job_size) const;

    std::string text() const;   // "0-3,7"
    std::string phrase() const; // "rank 3" or "ranks 0-3,7"; cut short when there are many ranges

    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 means the 0 in the generated body
    auto operator<=>(const RankSet&) const = default;
    static auto fields(auto& self) { return std::tie(self.ranges_); }

private:
    bool overlaps(Range other) const;

    std::vector<Range> ranges_;
};

} // namespace jobshell
