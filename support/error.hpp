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

// As a shell gives it for a process that has ended. `signal` is 0 if none killed it.
constexpr int of_process(int status, int signal) {
    return signal != 0 ? signal_base + signal : status;
}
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

// Converts any exception to an Error that is fit to show the user.
Error as_error(const std::exception& exception);

// The error as jobshell prints it before it exits. Only the first line is prefixed.
std::string fatal_message(const Error& error);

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
