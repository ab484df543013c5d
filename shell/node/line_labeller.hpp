#pragma once

#include "shell/tree/messages.hpp"

namespace jobshell {

// Merges the output of many ranks into one stream. Without labels it adds nothing to their bytes.
// With them, every line begins with its rank, and another rank's unfinished line is ended first.
class LineLabeller {
public:
    explicit LineLabeller(bool labels) : labels_(labels) {}

    void append(const report::Output& output, std::string& stream);
    void append_own_lines(std::string_view lines, std::string& stream);

private:
    bool labels_;
    std::optional<std::pair<Rank, Channel>> unfinished_;
};

} // namespace jobshell
