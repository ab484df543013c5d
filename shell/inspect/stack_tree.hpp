#pragma once

#include "support/rank_set.hpp"

#include <string>
#include <vector>

namespace jobshell::inspect {

struct Frame {
    // A stack that is not of a rank's main thread starts with the name of its process, of its
    // thread, or both, in `function`. So only stacks with the same names merge.
    enum class Kind : uint8_t { call, process, thread };

    std::string function; // "LIBRARY+0xOFFSET" where there is no symbol
    std::string library;  // the file's name, without its folder
    std::string file;     // of the source, where there is debug information
    uint32_t line = 0;
    // Set in the innermost frame only. Ranks that are busy in one function are each at some line
    // of it, so there the lines merge into a range.
    uint32_t last_line = 0;
    Kind kind = Kind::call;

    bool operator==(const Frame&) const = default;
};

using Stack = std::vector<Frame>; // outermost first

// Call stacks as a prefix tree. Its size follows the number of different stacks, not of ranks.
class StackTree {
public:
    static constexpr size_t most_frames = 1024; // of one stack

    struct Node {
        uint32_t caller = 0; // the calling node's index plus one; 0 for an outermost frame
        Frame frame;
        RankSet ranks; // whose stacks end here
    };

    struct Group {
        RankSet ranks;
        Stack stack;
    };

    void add(const RankSet& ranks, const Stack& stack);
    // Throws wire::Malformed if `other` was decoded from bytes that are no such tree.
    void merge(const StackTree& other);

    // Callers come before their callees.
    const std::vector<Node>& nodes() const { return nodes_; }
    // Main threads first, and then the most common stack first.
    std::vector<Group> groups() const;

    static auto fields(auto& self) { return std::tie(self.nodes_); }

private:
    std::vector<Node> nodes_;
};

RankSet united(const RankSet& a, const RankSet& b);

} // namespace jobshell::inspect
