#pragma once

#include <optional>
#include <string>

namespace jobshell {

// What is searched when PATH is unset.
constexpr const char* default_path = "/bin:/usr/bin";

// Throws unless a task could be started in this directory.
void check_working_directory(const std::string& directory);

// The absolute path that execvp would run for `name`, given the task's PATH and its (absolute)
// working directory. As with mpirun, that directory is tried after PATH. Throws an Error with
// status 126 or 127.
std::string find_program(const std::string& name, const std::optional<std::string>& path,
                         const std::string& directory);

} // namespace jobshell
