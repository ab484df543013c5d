#pragma once

#include "lua-free-config/options.hpp"
#include "shell/cli/dialect.hpp"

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

// With the built-in personalities as the values of `mpi`.
std::vector<OptionKey> shown_option_keys();

// All that holds under a name; and only what another launcher's name adds to jobshell's own.
std::vector<HelpSection> help_sections(Dialect dialect = Dialect::jobshell);
HelpSection launcher_section(Dialect dialect);

std::string help_text(Dialect dialect = Dialect::jobshell);

// Under another launcher's name it has the words by which tools know that launcher.
std::string version_text(Dialect dialect);

} // namespace jobshell
