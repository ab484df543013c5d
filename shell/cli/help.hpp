#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace jobshell {

// The options and the -o keys as a reader sees them, in --help and in the man page.
struct HelpSection {
    struct Entry {
        std::string usage;
        std::string text;
    };

    std::string_view title;
    std::vector<Entry> entries;
};

std::vector<HelpSection> help_sections();
std::string help_text();

} // namespace jobshell
