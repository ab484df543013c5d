#include "shell/model/caller.hpp"

#include "support/error.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>

namespace jobshell {

std::string Caller::absolute(std::string_view path) const {
    if (path.empty() || path[0] == '/')
        return std::string(path);
    if (directory.empty())
        throw system_error("cannot find the current directory", ENOENT);
    while (path.starts_with("./"))
        path.remove_prefix(2);
    if (path.empty() || path == ".")
        return directory;
    return fmt::format("{}/{}", directory == "/" ? "" : directory, path);
}

// The directory is named by $PWD where that is right: a path through a link or an automounter is
// likelier to be the same on other nodes than the one that it resolves to.
Caller own_caller() {
    const std::unique_ptr<char, void (*)(void*)> directory(get_current_dir_name(), free);
    return {own_environment(), directory ? directory.get() : "", isatty(STDOUT_FILENO) != 0};
}

} // namespace jobshell
