#include "support/process/removal.hpp"

#include <unistd.h>

#include <cerrno>
#include <filesystem>

namespace jobshell {
namespace {

namespace fs = std::filesystem;

void make_writable(const fs::path& directory) {
    std::error_code ignored;
    fs::permissions(directory, fs::perms::owner_all, fs::perm_options::add, ignored);
    for (fs::directory_iterator entry(directory, ignored), end; entry != end;
         entry.increment(ignored))
        if (fs::is_directory(entry->symlink_status(ignored)))
            make_writable(entry->path());
}

void remove_directory(std::string path) {
    path.erase(path.find_last_not_of('/') + 1); // a trailing slash would follow a symbolic link
    if (rmdir(path.c_str()) == 0 || errno == ENOENT)
        return;
    std::error_code error;
    fs::remove_all(path, error);
    if (error) {
        make_writable(path);
        fs::remove_all(path, error);
    }
}

} // namespace

void remove_files(const std::set<Leftover>& leftovers) {
    for (const auto& [kind, name] : leftovers) {
        if (kind == Leftover::Kind::file)
            unlink(name.c_str());
        if (kind == Leftover::Kind::directory)
            remove_directory(name);
    }
}

} // namespace jobshell
