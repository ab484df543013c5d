#include "support/error.hpp"

#include "support/text.hpp"

#include <sys/resource.h>

#include <system_error>

namespace jobshell {
namespace {

std::string limit_text(const char* name, decltype(RLIMIT_AS) resource) {
    rlimit limit{};
    getrlimit(resource, &limit);
    const bool unlimited = limit.rlim_cur == RLIM_INFINITY;
    return std::string(name) + " is " + (unlimited ? "unlimited" : std::to_string(limit.rlim_cur));
}

std::string limit_behind(int error) {
    switch (error) {
    case EMFILE:
        return " (the limit on open files, " + limit_text("ulimit -n,", RLIMIT_NOFILE) + ")";
    case EAGAIN:
        return " (the limit on processes, " + limit_text("ulimit -u,", RLIMIT_NPROC) +
               "; a cgroup's pids.max also counts)";
    case ENOMEM:
        return " (the limit on memory, " + limit_text("ulimit -v,", RLIMIT_AS) + ")";
    case EFBIG:
        return " (the limit on file size, " + limit_text("ulimit -f,", RLIMIT_FSIZE) + ")";
    default:
        return "";
    }
}

} // namespace

Error system_error(const std::string& what, int error, int status) {
    return Error(what + ": " + std::generic_category().message(error) + limit_behind(error),
                 status);
}

Error as_error(const std::exception& exception) {
    if (const auto* error = dynamic_cast<const Error*>(&exception))
        return *error;
    if (dynamic_cast<const std::bad_alloc*>(&exception) != nullptr)
        return system_error("out of memory", ENOMEM);
    // std::thread throws this when it lacks either a process slot or a stack.
    const auto* system = dynamic_cast<const std::system_error*>(&exception);
    if (system != nullptr && system->code() == std::errc::resource_unavailable_try_again)
        return Error("cannot start a thread" + limit_behind(EAGAIN) + limit_behind(ENOMEM));
    return Error(exception.what());
}

std::string fatal_message(const Error& error) {
    return replaced(own_lines(error.what()), "\njobshell: ", "\n");
}

} // namespace jobshell
