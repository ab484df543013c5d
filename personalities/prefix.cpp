#include "personalities/prefix.hpp"

#include "personalities/program.hpp"
#include "support/error.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

namespace jobshell {
namespace {

namespace fs = std::filesystem;

std::string under(const std::string& prefix, const std::string& name) {
    return (fs::path(prefix) / name).lexically_normal();
}

std::vector<std::string> library_directories(const std::string& prefix) {
    std::vector<std::string> directories;
    std::error_code absent;
    for (const std::string& name : {std::string("lib"), std::string("lib64"), system_lib()}) {
        const std::string directory = under(prefix, name);
        if (fs::is_directory(directory, absent) && std::ranges::count(directories, directory) == 0)
            directories.push_back(directory);
    }
    if (directories.empty()) // the installation may be on other nodes alone
        return {under(prefix, "lib"), under(prefix, "lib64")};
    return directories;
}

std::vector<std::string> files_named(const std::string& prefix, const std::string& name) {
    std::vector<std::string> files;
    std::error_code absent;
    for (const std::string& directory : library_directories(prefix))
        if (fs::exists(under(directory, name), absent))
            files.push_back(under(directory, name));
    return files;
}

std::string cause_and_cure(const Library& mpi) {
    switch (mpi.rule) {
    case Rule::rpath:
        return fmt::format("the DT_RPATH of {} wins over LD_LIBRARY_PATH; link that with "
                           "-Wl,--enable-new-dtags",
                           mpi.path_owner->path);
    case Rule::preload:
        return "LD_PRELOAD names it; take it out of LD_PRELOAD";
    case Rule::own_path:
        return "it is linked by its full path; link it with -l and -Wl,--enable-new-dtags";
    default:
        return "the one in the prefix is passed over, as it is damaged, is for another "
               "architecture or comes later than " +
               rule_name(mpi.rule);
    }
}

} // namespace

std::vector<Edit> prefix_edits(const std::string& prefix) {
    if (prefix.empty())
        return {};
    if (prefix.find_first_of(":;") != std::string::npos)
        throw Error(fmt::format("--prefix {}: a search path cannot hold a colon or a semicolon",
                                printable(prefix)));
    Setup setup{.origin = "--prefix"};
    setup.set_default("PATH", default_path);
    setup.prepend("PATH", under(prefix, "bin"));
    setup.prepend("LD_LIBRARY_PATH", join(library_directories(prefix), ":"));
    return std::move(setup.edits);
}

void relocate_open_mpi(const std::string& prefix, const Personality* found, Setup& setup) {
    if (prefix.empty())
        return;
    setup.origin = "--prefix";
    if (found != nullptr ? found->protocol == Protocol::pmix
                         : !files_named(prefix, "libmpi.so.40").empty())
        setup.set("OPAL_PREFIX", fs::path(under(prefix, "bin")).parent_path());
}

void check_prefix(const std::string& prefix, const std::string& program, const Library* mpi) {
    if (prefix.empty() || program.empty())
        return;
    std::error_code absent;
    if (!fs::is_directory(prefix, absent))
        throw Error(fmt::format("--prefix {}: no such directory", printable(prefix)));
    if (mpi == nullptr)
        return;

    const std::string name = fs::path(mpi->name).filename();
    const std::vector<std::string> offered = files_named(prefix, name);
    if (std::ranges::any_of(offered, [&](const std::string& file) {
            return fs::equivalent(file, mpi->path, absent);
        }))
        return;
    const std::string outcome =
        mpi->path.empty() ? "would not start" : "would load " + printable(mpi->path, 4096);
    if (offered.empty())
        throw Error(fmt::format("--prefix {} has no {}, so {} {} ({}); name an installation of the "
                                "MPI that it was built with, or rebuild it",
                                prefix, printable(name), program, outcome, rule_name(mpi->rule)));
    throw Error(fmt::format("--prefix {} cannot take effect: {} {}, because {}", prefix, program,
                            outcome, cause_and_cure(*mpi)));
}

} // namespace jobshell
