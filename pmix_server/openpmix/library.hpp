#pragma once

#include <pmix.h>
#include <pmix_server.h>

#include <string>

namespace jobshell::openpmix {

// OpenPMIx, opened only by a job that needs it, and by its path, so that the libpmix of whatever
// MPI module is loaded cannot stand in for it. It is never closed.
class Library {
public:
    explicit Library(const std::string& path);
    void* symbol(const char* name) const;

    // Throws, naming the call, unless the status means success.
    void check(pmix_status_t status, const char* call) const;

private:
    void* handle_;
};

// The library's function of this name, with the type that its header gives it.
#define OPENPMIX_FUNCTION(library, name)                                                           \
    reinterpret_cast<decltype(&(name))>((library).symbol(#name))

// Calls the library's function, and throws if it fails.
#define OPENPMIX_CALL(library, name, ...)                                                          \
    (library).check(OPENPMIX_FUNCTION(library, name)(__VA_ARGS__), #name)

} // namespace jobshell::openpmix
