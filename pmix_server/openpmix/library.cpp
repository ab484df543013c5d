#include "pmix_server/openpmix/library.hpp"

#include "support/error.hpp"

#include <dlfcn.h>
#include <sys/mman.h>

namespace jobshell::openpmix {

namespace {

// The library crashes when it runs out of memory, so see first that it has room for its threads.
void* open_with_room(const std::string& path) {
    constexpr size_t room = size_t{48} << 20;
    void* probe = mmap(nullptr, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (probe == MAP_FAILED)
        throw system_error("cannot load OpenPMIx");
    munmap(probe, room);
    return dlopen(path.c_str(), RTLD_LAZY | RTLD_GLOBAL); // its components need its symbols
}

} // namespace

Library::Library(const std::string& path) : handle_(open_with_room(path)) {
    if (handle_ == nullptr)
        throw Error(std::string("cannot load OpenPMIx: ") + dlerror());
}

void* Library::symbol(const char* name) const {
    void* address = dlsym(handle_, name);
    if (address == nullptr)
        throw Error(std::string("this OpenPMIx has no ") + name);
    return address;
}

void Library::check(pmix_status_t status, const char* call) const {
    if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED)
        return;
    const std::string what = std::string("OpenPMIx's ") + call + " failed with " +
                             OPENPMIX_FUNCTION(*this, PMIx_Error_string)(status);
    throw status == PMIX_ERROR || status == PMIX_ERR_NOMEM || status == PMIX_ERR_OUT_OF_RESOURCE
        ? Error(what + "; if it ran out of something, see ulimit -v, ulimit -u and ulimit -n")
        : Error(what);
}

} // namespace jobshell::openpmix
