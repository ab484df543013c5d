#include "personalities/program.hpp"

#include "support/error.hpp"
#include "support/text.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

namespace jobshell {
namespace {

// The errno that execve would give for the file itself, or 0.
int obstacle(const std::string& file) {
    struct stat status {};
    if (stat(file.c_str(), &status) != 0)
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return S_ISREG(status.st_mode) && access(file.c_str(), X_OK) == 0 ? 0 : EACCES;
}

std::string within(const std::filesystem::path& directory, const std::filesystem::path& file) {
    std::filesystem::path joined = directory;
    for (const std::filesystem::path& part : file)
        if (part != ".")
            joined /= part;
    return joined;
}

Error cannot_run(const std::string& name, int error) {
    if (error == ENOENT || error == ENOTDIR || error == ENAMETOOLONG)
        return Error(printable(name) + ": not found", exit_status::not_found);
    const std::string reason = error == EISDIR ? "it is a directory" : std::strerror(error);
    return Error(printable(name) + ": not executable: " + reason, exit_status::not_executable);
}

} // namespace

void check_working_directory(const std::string& directory) {
    if (access((directory + "/.").c_str(), X_OK) != 0)
        throw system_error("cannot use the working directory " + printable(directory, 4096));
}

std::string find_program(const std::string& name, const std::optional<std::string>& path,
                         const std::string& directory) {
    if (name.find('/') != std::string::npos) {
        std::string file = within(directory, name);
        if (const int error = obstacle(file))
            throw cannot_run(name, error);
        return file;
    }
    std::optional<std::string> denied;
    for (const std::string& entry : split(path.value_or(default_path) + ":.", ':')) {
        std::string file = within(directory, std::filesystem::path(entry) / name);
        const int error = obstacle(file);
        if (error == 0)
            return file;
        // A directory on PATH that cannot be searched says nothing about the program.
        if (error == EACCES && !denied && access(file.c_str(), F_OK) == 0)
            denied = file;
    }
    throw denied ? cannot_run(*denied, EACCES) : cannot_run(name, ENOENT);
}

} // namespace jobshell
