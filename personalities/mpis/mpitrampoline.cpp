#include "personalities/mpis/mpitrampoline.hpp"

#include "support/error.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

namespace jobshell::mpitrampoline {
namespace {

namespace fs = std::filesystem;

// MPItrampoline lets its settings refer to the folder in which it is installed.
std::string expand(const std::string& text, const Library* trampoline) {
    if (trampoline == nullptr)
        return text;
    return replaced(text, "@MPITRAMPOLINE_DIR@",
                    fs::path(trampoline->path).parent_path().parent_path().native());
}

// Lists a library after all that it needs, leaving out those in `seen`.
void dependencies_first(const Library& library, std::set<const Library*>& seen,
                        std::vector<const Library*>& order) {
    if (!seen.insert(&library).second)
        return;
    for (const Library* dependency : library.dependencies)
        dependencies_first(*dependency, seen, order);
    order.push_back(&library);
}

// Leaves out what the loader finds unaided, since not every library can be opened by itself: UCX's
// libucm takes symbols from the libucs that needs it.
std::vector<std::string> preload_list(const std::vector<const Library*>& order,
                                      std::set<const Library*> listed, LinkMap& links) {
    for (const Library* library : order)
        if (library->rule == Rule::not_found)
            throw Error(fmt::format("MPItrampoline: cannot find {}, which {} needs; add its "
                                    "directory to -o mpitrampoline.path",
                                    printable(library->name), printable(library->loaded_by->path)));
    if (std::ranges::count(order, Rule::first, &Library::rule) == 0)
        return {};
    for (const Library* library : order)
        for (const Library* dependency : links.out_of_reach(*library))
            listed.insert(dependency);
    std::vector<std::string> paths;
    for (const Library* library : order)
        if (listed.contains(library))
            paths.push_back(library->path);
    return paths;
}

} // namespace

const Library* find_library(const LinkMap& links) {
    return links.find("libmpitrampoline.so*");
}

void name_wrapper(const Options& options, const Environment& inherited, Setup& setup) {
    // MPItrampoline rejects an empty value as invalid.
    for (const auto& [name, value] : inherited)
        if (name.starts_with("MPITRAMPOLINE_") && value.empty())
            setup.remove(name);
    if (!options.mpitrampoline_lib.empty())
        setup.set("MPITRAMPOLINE_LIB", fs::absolute(options.mpitrampoline_lib).lexically_normal());
}

std::vector<std::string> open_wrapper(const Options& options, const Environment& environment,
                                      LinkMap& links) {
    const Library* trampoline = find_library(links);
    const Library& caller = trampoline != nullptr ? *trampoline : links.program();
    const auto setting = [&](const char* name) {
        return expand(lookup(environment, name).value_or(""), trampoline);
    };
    const std::string wrapper_name = setting("MPITRAMPOLINE_LIB");
    if (wrapper_name.empty())
        throw Error("MPItrampoline needs a wrapper library: name one with "
                    "-o mpitrampoline.lib=FILE or MPITRAMPOLINE_LIB");
    std::vector<std::string> hidden;
    for (const std::string& directory : split(options.mpitrampoline_path, ':'))
        if (!directory.empty())
            hidden.push_back(fs::absolute(directory).lexically_normal());

    std::set<const Library*> seen;
    for (const Library& library : links.libraries())
        seen.insert(&library);
    std::vector<const Library*> order;
    std::set<const Library*> hidden_by_name; // MPItrampoline opens these, and would not find them
    const auto open = [&](const std::string& name, const char* role) {
        const Library& library = links.open(name, caller, hidden);
        if (library.rule == Rule::not_found)
            throw Error(fmt::format("MPItrampoline: {} {} is missing or is not a library for this "
                                    "program",
                                    role, printable(name, 4096)));
        dependencies_first(library, seen, order);
        if (library.rule == Rule::first)
            hidden_by_name.insert(&library);
    };
    for (const std::string& name : split(setting("MPITRAMPOLINE_PRELOAD"), ':'))
        if (!name.empty())
            open(name, "MPITRAMPOLINE_PRELOAD's");
    open(wrapper_name, "the wrapper");
    return preload_list(order, hidden_by_name, links);
}

} // namespace jobshell::mpitrampoline
