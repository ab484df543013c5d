#pragma once

#include "lua-free-config/options.hpp"
#include "shell/cli/dialect.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace jobshell {

// The options and the -o keys as a reader sees them, in --help and in the man page.
struct HelpSection {
    struct HelpEntry {
        std::string usage;
        std::string text;
    };

    std::string_view title;
    std::vector<HelpEntry> entries;
};

// With the built-in personalities as the values of `mpi`.
std::vector<OptionKey> shown_option_keys();

// help_sections() lists all options that are valid in a dialect. launcher_section() lists only what
// another launcher adds to jobshell's own.
std::vector<HelpSection> help_sections(Dialect dialect = Dialect::jobshell);
HelpSection launcher_section(Dialect dialect);

// The everyday options fit on a screen.
std::string help_text(Dialect dialect, bool with_all);

// Under another launcher's name, the text includes the words by which tools recognise that
// launcher.
std::string version_text(Dialect dialect);

} // namespace jobshell
