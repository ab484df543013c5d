#include "lua-free-config/config.hpp"

#include "lua-free-config/config_file.hpp"
#include "support/error.hpp"
#include "support/fd.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <sys/stat.h>

namespace jobshell {
namespace {

namespace fs = std::filesystem;

bool contains(const std::vector<std::string>& names, std::string_view name) {
    return std::ranges::find(names, name) != names.end();
}

// The XDG specification says to ignore a relative path.
std::optional<fs::path> user_file(const Environment& environment) {
    const fs::path config_home = lookup(environment, "XDG_CONFIG_HOME").value_or("");
    const fs::path home = lookup(environment, "HOME").value_or("");
    if (!config_home.is_absolute() && !home.is_absolute())
        return std::nullopt;
    return (config_home.is_absolute() ? config_home : home / ".config") / "jobshell/config.toml";
}

// A config may stand in a folder such as /tmp, where anyone can put personalities beside it.
bool is_trusted(const fs::path& path, uid_t configs_owner) {
    return std::ranges::all_of(std::array{lstat, stat}, [&](auto look) {
        struct stat status {};
        if (look(path.c_str(), &status) != 0)
            return true; // the read will report the error
        const bool is_open_to_all = (status.st_mode & S_IWOTH) != 0 && !S_ISLNK(status.st_mode);
        return !is_open_to_all &&
               (status.st_uid == geteuid() || status.st_uid == 0 || status.st_uid == configs_owner);
    });
}

// The owner of the file or, if it is missing, of its folder.
uid_t owner_of(const fs::path& file) {
    struct stat status {};
    if (stat(file.c_str(), &status) != 0)
        stat(file.parent_path().c_str(), &status);
    return status.st_uid;
}

void add_layer(Config& config, const fs::path& file, bool required) {
    std::vector<std::string>& files = config.files;
    std::vector<std::string> layer;
    std::error_code absent;
    const fs::path folder = file.parent_path() / "personalities";
    for (const auto& entry : fs::directory_iterator(folder, absent)) {
        const fs::path& path = entry.path();
        if (!same_ignoring_case(path.extension().native(), ".toml") ||
            path.filename().native()[0] == '.')
            continue;
        if (is_trusted(folder, owner_of(file)) && is_trusted(path, owner_of(file)))
            layer.push_back(path);
        else if (config.warnings.empty())
            config.warnings.push_back(path.native() +
                                      " is not read, since another user controls it or its folder");
    }
    std::ranges::sort(layer);
    if (required || is_present(file))
        layer.push_back(file);

    // A file that is in two layers counts once, in the later.
    for (std::string& added : layer) {
        std::erase_if(
            files, [&](const std::string& known) { return fs::equivalent(known, added, absent); });
        files.push_back(std::move(added));
    }
}

std::vector<std::string> personality_names(const Config& config) {
    std::vector<std::string> names = config.built_in_names;
    for (const SitePersonality& personality : config.personalities)
        names.push_back(personality.name);
    return names;
}

Error unknown_personality(const std::string& name, const std::vector<std::string>& names) {
    const std::string shown = printable(name);
    return Error(fmt::format("unknown personality '{}'{}", shown, suggestion(shown, names, "'")));
}

void check_extends(const Config& config, const SitePersonality& personality) {
    if (personality.extends_place.empty())
        return;
    try {
        if (contains(config.built_in_names, personality.name))
            throw Error(fmt::format("'{}' is built in, so it can be added to but cannot extend "
                                    "another; give yours a new name",
                                    personality.name));
        const std::vector<std::string> names = personality_names(config);
        if (!contains(names, personality.extends))
            throw unknown_personality(personality.extends, names);
    } catch (const Error& error) {
        throw Error(personality.extends_place + ": " + error.what());
    }
    lineage(config, personality.name);
}

} // namespace

void check_mpi_choice(const Config& config) {
    std::vector<std::string> names = personality_names(config);
    names.emplace_back("auto");
    if (!contains(names, config.options.mpi))
        throw unknown_personality(config.options.mpi, names);
}

const SitePersonality* find_site_personality(const Config& config, std::string_view name) {
    const auto found = std::ranges::find(config.personalities, name, &SitePersonality::name);
    return found == config.personalities.end() ? nullptr : &*found;
}

std::vector<const SitePersonality*> lineage(const Config& config, std::string_view name) {
    std::vector<const SitePersonality*> tables;
    std::vector<std::string> names;
    for (const SitePersonality* table = find_site_personality(config, name);
         table != nullptr && !contains(config.built_in_names, table->name);
         table = find_site_personality(config, table->extends)) {
        if (contains(names, table->name))
            throw Error(fmt::format("{}: 'extends' makes a cycle: {} -> {}",
                                    tables.back()->extends_place, join(names, " -> "),
                                    table->name));
        names.push_back(table->name);
        tables.push_back(table);
    }
    std::ranges::reverse(tables);
    return tables;
}

Config load_config(const std::string& site_file, const Environment& environment,
                   const std::optional<std::string>& stated_file,
                   std::vector<std::string> built_in_names) {
    Config config{std::move(built_in_names)};
    add_layer(config, site_file, false);
    if (const std::optional<fs::path> file = user_file(environment))
        add_layer(config, *file, false);
    const std::string stated =
        stated_file.value_or(lookup(environment, "JOBSHELL_CONFIG").value_or(""));
    if (!stated.empty())
        add_layer(config, stated, true);

    std::string mpi_place;
    for (const std::string& file : config.files)
        mpi_place =
            read_config_text(config, read_file(file, max_config_bytes), file).value_or(mpi_place);
    for (const SitePersonality& personality : config.personalities)
        check_extends(config, personality);
    try {
        check_mpi_choice(config);
    } catch (const Error& error) {
        throw Error(mpi_place + ": " + error.what());
    }
    return config;
}

} // namespace jobshell
