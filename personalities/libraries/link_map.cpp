#include "personalities/libraries/link_map.hpp"

#include "support/text.hpp"

#include <fnmatch.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

namespace jobshell {
namespace {

std::string with_colons(std::string list, char other_separator) {
    std::ranges::replace(list, other_separator, ':');
    return list;
}

// Replaces $NAME and ${NAME}.
void substitute(std::string& path, const std::string& name, const std::string& value) {
    for (const std::string& token : {"${" + name + "}", "$" + name}) {
        for (size_t at = path.find(token); at != std::string::npos;) {
            const auto next = static_cast<unsigned char>(path[at + token.size()]);
            const bool whole = token.back() == '}' || (std::isalnum(next) == 0 && next != '_');
            if (whole)
                path.replace(at, token.size(), value);
            at = path.find(token, at + (whole ? value.size() : 1));
        }
    }
}

// For the program this follows symbolic links, and for a library it does not.
std::string origin_of(const Library& library) {
    std::error_code ignored;
    const std::filesystem::path path = library.path;
    return (library.loaded_by != nullptr ? path : canonical(path, ignored)).parent_path();
}

std::string platform() {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the kernel passes it
    const auto* name = reinterpret_cast<const char*>(getauxval(AT_PLATFORM));
    return name != nullptr ? name : "";
}

bool is_directory(const std::string& path) {
    return access((path + "/").c_str(), F_OK) == 0;
}

} // namespace

std::string rule_name(Rule rule) {
    constexpr std::array names{"not found",          "its own path", "LD_PRELOAD",
                               "mpitrampoline.path", "DT_RPATH",     "LD_LIBRARY_PATH",
                               "DT_RUNPATH",         "ld.so.cache",  "default directories"};
    return names.at(static_cast<size_t>(rule));
}

std::string Library::short_name() const {
    return elf.soname.empty() ? name.substr(name.rfind('/') + 1) : elf.soname;
}

LinkMap::LinkMap(const std::string& program, const Environment& environment, std::string directory)
    : directory_(std::move(directory)),
      library_path_(with_colons(lookup(environment, "LD_LIBRARY_PATH").value_or(""), ';')) {
    libraries_.push_back({program, program, Rule::own_path, read_elf(program).value_or(ElfFile{})});
    const Library& main = libraries_.front();
    struct stat status {};
    if (main.elf.interpreter.empty() || stat(program.c_str(), &status) != 0) {
        complete_ = 1;
        return;
    }
    const bool set_user = (status.st_mode & S_ISUID) != 0;
    const bool set_group = (status.st_mode & S_ISGID) != 0;
    const bool capable = getxattr(program.c_str(), "security.capability", nullptr, 0) > 0;
    setuid_ = set_user || set_group || capable;
    const bool secure = (set_user && status.st_uid != getuid()) ||
                        (set_group && status.st_gid != getgid()) || (capable && getuid() != 0);

    load(main.elf.interpreter, main);
    if (secure)
        library_path_.clear();
    else
        preload(lookup(environment, "LD_PRELOAD").value_or(""));
    load_dependencies();
}

void LinkMap::preload(const std::string& list) {
    for (const std::string& name : split(with_colons(list, ' '), ':')) {
        if (Library& library = load(name, program()); library.rule != Rule::not_found)
            library.rule = Rule::preload;
        else
            libraries_.pop_back(); // the loader skips a missing preload too
    }
}

const Library* LinkMap::find(const char* glob) const {
    const auto found = std::find_if(libraries_.begin() + 1, libraries_.end(), [&](const auto& one) {
        return fnmatch(glob, one.short_name().c_str(), 0) == 0;
    });
    return found == libraries_.end() ? nullptr : &*found;
}

const Library& LinkMap::open(const std::string& name, const Library& caller,
                             const std::vector<std::string>& first) {
    first_ = first;
    const Library& library = load(name, caller);
    load_dependencies();
    first_.clear();
    return library;
}

std::vector<const Library*> LinkMap::out_of_reach(const Library& library) {
    const Library opener;
    Library alone = library;
    alone.loaded_by = &opener; // so that it inherits no DT_RPATH
    std::vector<const Library*> unreached;
    for (size_t index = 0; index < library.dependencies.size(); ++index) {
        const Library* dependency = library.dependencies[index];
        if (dependency->rule == Rule::cache || dependency->rule == Rule::system)
            continue;
        Library found{.name = library.elf.needed[index], .loaded_by = &alone};
        if (!search(found) || found.elf.identity != dependency->elf.identity)
            unreached.push_back(dependency);
    }
    return unreached;
}

// Breadth first, which decides whose search path gets to find a library that several need.
void LinkMap::load_dependencies() {
    for (; complete_ < libraries_.size(); ++complete_) {
        Library& library = libraries_[complete_];
        for (const std::string& name : library.elf.needed)
            if (libraries_.size() < max_libraries)
                library.dependencies.push_back(&load(name, library));
    }
}

Library& LinkMap::load(const std::string& name, const Library& caller) {
    if (const auto known = by_name_.find(name); known != by_name_.end())
        return *known->second;
    Library library{.name = name, .loaded_by = &caller};
    if (!search(library))
        return libraries_.emplace_back(std::move(library));

    const auto same = std::ranges::find_if(libraries_, [&](const Library& loaded) {
        return loaded.elf.identity == library.elf.identity;
    });
    Library& loaded =
        same != libraries_.end() ? *same : libraries_.emplace_back(std::move(library));
    by_name_.emplace(name, &loaded);
    if (!loaded.elf.soname.empty())
        by_name_.emplace(loaded.elf.soname, &loaded);
    return loaded;
}

bool LinkMap::search(Library& library) {
    const Library& caller = *library.loaded_by;
    if (library.name.find('/') != std::string::npos)
        return try_file(library, Rule::own_path, absolute(library.name, caller));
    for (const std::string& directory : first_)
        if (try_directory(library, Rule::first, directory))
            return true;
    if (!caller.elf.runpath)
        for (const Library* owner = &caller; owner != nullptr; owner = owner->loaded_by)
            if (search_list(library, Rule::rpath, owner->elf.rpath.value_or(""), *owner))
                return true;
    if (search_list(library, Rule::library_path, library_path_, program()) ||
        search_list(library, Rule::runpath, caller.elf.runpath.value_or(""), caller))
        return true;
    if (!caller.elf.uses_system_directories)
        return false;

    const LoaderCache& cache = cache_ ? *cache_ : cache_.emplace();
    for (const std::string& path : cache.paths_of(library.name))
        if (try_file(library, Rule::cache, path))
            return true;
    return std::ranges::any_of(default_library_directories(), [&](const std::string& directory) {
        return try_directory(library, Rule::system, directory);
    });
}

bool LinkMap::search_list(Library& library, Rule rule, const std::string& list,
                          const Library& owner) {
    for (const std::string& entry : split(list, ':')) {
        if (try_directory(library, rule, absolute(entry, owner))) {
            library.path_owner = &owner;
            return true;
        }
    }
    return false;
}

bool LinkMap::try_directory(Library& library, Rule rule, const std::string& directory) {
    const auto [entry, is_new] = variants_.try_emplace(directory);
    std::vector<std::string>& variants = entry->second;
    if (is_new && is_directory(directory)) {
        const std::string hwcaps = directory + "/glibc-hwcaps/";
        if (is_directory(hwcaps))
            for (const std::string& level : hwcaps_levels())
                variants.push_back(hwcaps + level + "/");
        variants.push_back(directory.ends_with('/') ? directory : directory + "/");
    }
    return std::ranges::any_of(variants, [&](const std::string& variant) {
        return try_file(library, rule, variant + library.name);
    });
}

bool LinkMap::try_file(Library& library, Rule rule, const std::string& path) const {
    std::optional<ElfFile> elf = read_elf(path);
    const auto& wanted = program().elf.architecture; // unknown for a script
    if (!elf || (wanted.first != 0 && elf->architecture != wanted))
        return false;
    library.path = path;
    library.rule = rule;
    library.elf = std::move(*elf);
    return true;
}

std::string LinkMap::absolute(const std::string& path, const Library& owner) const {
    std::string expanded = path;
    if (expanded.find('$') != std::string::npos) {
        substitute(expanded, "LIB", system_lib());
        substitute(expanded, "PLATFORM", platform());
        substitute(expanded, "ORIGIN", origin_of(owner));
    }
    while (expanded.ends_with("/.")) // or each level of "$ORIGIN/." would look like a new directory
        expanded.pop_back();
    return expanded.starts_with('/') ? expanded : directory_ + "/" + expanded;
}

} // namespace jobshell
