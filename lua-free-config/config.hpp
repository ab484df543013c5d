#pragma once

#include "lua-free-config/options.hpp"
#include "support/environment.hpp"

namespace jobshell {

// A [personality.NAME] table. Under a built-in personality's name, it adds to that one.
struct SitePersonality {
    struct Variable {
        enum class Action { unset, set, set_default, prepend };
        Action action;
        std::string name; // a glob for `unset`
        std::string value;
        std::string place; // FILE:LINE
    };
    struct Rlimit {
        int resource; // RLIMIT_*
        uint64_t soft;
        std::string place;
    };

    std::string name;
    std::string extends;
    std::string extends_place;
    std::vector<std::string> detect; // globs over the names of a program's libraries
    std::vector<Variable> variables; // in the order in which they apply
    std::vector<Rlimit> rlimits;
};

// One entry of a [defaults] table. Only the command line's parser can validate it.
struct OptionDefault {
    std::string name; // the option's, without its dashes
    std::vector<std::string>
        values;        // one for each time that it is given; "true" or "false" for a flag
    std::string place; // FILE:LINE
};

struct Config {
    std::vector<std::string> built_in_names; // of personalities
    Options options;
    std::vector<SitePersonality> personalities; // names are distinct; every `extends` is valid
    std::vector<std::string> files;             // those that were read, in order
    std::vector<OptionDefault> defaults;        // those of later files first
    std::vector<std::string> warnings;
};

// Reads the site's file, then the user's, then `stated_file` or else $JOBSHELL_CONFIG, each with
// the personalities/*.toml beside it. Only the last must exist. Errors name file and line.
Config load_config(const std::string& site_file, const Environment& environment,
                   const std::optional<std::string>& stated_file,
                   std::vector<std::string> built_in_names);

// What an `rlimit` table calls an RLIMIT_*: "stack" and so on.
std::string_view rlimit_name(int resource);

// Throws unless `-o mpi=` is "auto", or names a personality.
void check_mpi_choice(const Config& config);

// The site's tables that make up personality `name`, the most basic first. If it extends a built-in
// personality, the first of them says so; the table that adds to that one is left out.
std::vector<const SitePersonality*> lineage(const Config& config, std::string_view name);

const SitePersonality* find_site_personality(const Config& config, std::string_view name);

} // namespace jobshell
