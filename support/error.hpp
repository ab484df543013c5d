#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>

namespace jobshell {

namespace exit_status {
constexpr int failure = 1;
constexpr int time_limit = 124;
constexpr int own_error = 125;
constexpr int not_executable = 126;
constexpr int not_found = 127;
constexpr int signal_base = 128;
} // namespace exit_status

// A failure to tell the user about. The message lacks the "jobshell: " prefix.
class Error : public std::runtime_error {
public:
    explicit Error(const std::string& message, int status = exit_status::own_error)
        : std::runtime_error(message), status_(status) {}
    int status() const { return status_; }

private:
    int status_;
};

// "WHAT: reason", naming the limit behind the error where there is one.
Error system_error(const std::string& what, int error = errno, int status = exit_status::own_error);

// Any exception, as the user should hear of it.
Error as_error(const std::exception& exception);

// Passes on a system call's result, or throws if it is negative.
template <class Result>
Result checked(Result result, const char* what) {
    if (result < 0) {
        const int error = errno;
        throw system_error(what, error);
    }
    return result;
}

} // namespace jobshell
