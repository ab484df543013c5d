#pragma once

#include "personalities/libraries/elf_file.hpp"
#include "personalities/libraries/system_libraries.hpp"
#include "support/environment.hpp"

#include <deque>

namespace jobshell {

// The step of the loader's search that found a library.
enum class Rule {
    not_found,
    own_path,
    preload,
    first,
    rpath,
    library_path,
    runpath,
    cache,
    system
};
std::string rule_name(Rule rule);

struct Library {
    std::string name; // as it was asked for
    std::string path; // empty if it was not found
    Rule rule = Rule::not_found;
    ElfFile elf;
    const Library* loaded_by = nullptr;
    const Library* path_owner = nullptr; // whose DT_RPATH or DT_RUNPATH found it
    std::vector<const Library*> dependencies;

    // Its soname, or failing that its file name.
    std::string short_name() const;
};

// The libraries that glibc's loader would give a program, worked out without running anything.
// Damaged files are passed over, so a script or a broken program simply has no libraries.
class LinkMap {
public:
    static constexpr size_t max_libraries = 4096;

    LinkMap(const std::string& program, const Environment& environment, std::string directory);
    LinkMap(const LinkMap&) = delete; // libraries point at each other
    LinkMap& operator=(const LinkMap&) = delete;

    const Library& program() const { return libraries_.front(); }

    // The program, then its libraries in the order of loading.
    const std::deque<Library>& libraries() const { return libraries_; }

    // The first library whose short name matches the glob.
    const Library* find(const char* glob) const;

    // Whether it runs with raised rights, for which the loader ignores LD_PRELOAD.
    bool is_setuid() const { return setuid_; }

    // Adds what `caller` would get from dlopen(name). `first` is searched before all else.
    const Library& open(const std::string& name, const Library& caller,
                        const std::vector<std::string>& first = {});

    // Which of its dependencies a library would not find if it were opened by itself.
    std::vector<const Library*> out_of_reach(const Library& library);

private:
    Library& load(const std::string& name, const Library& caller);
    void preload(const std::string& list);
    void load_dependencies();
    bool search(Library& library);
    bool search_list(Library& library, Rule rule, const std::string& list, const Library& owner);
    bool try_directory(Library& library, Rule rule, const std::string& directory);
    bool try_file(Library& library, Rule rule, const std::string& path) const;
    std::string absolute(const std::string& path, const Library& owner) const;

    std::string directory_;
    std::string library_path_;
    std::vector<std::string> first_;
    bool setuid_ = false;
    std::deque<Library> libraries_;
    size_t complete_ = 0; // how many libraries have their dependencies loaded
    std::map<std::string, Library*> by_name_;
    std::map<std::string, std::vector<std::string>> variants_; // directory -> where to look in it
    std::optional<LoaderCache> cache_;
};

} // namespace jobshell
