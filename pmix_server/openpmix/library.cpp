#include "pmix_server/openpmix/library.hpp"

#include "support/error.hpp"

#include <dlfcn.h>

namespace jobshell::openpmix {

// RTLD_GLOBAL, since the library's components need its symbols.
Library::Library(const std::string& path) : handle_(dlopen(path.c_str(), RTLD_LAZY | RTLD_GLOBAL)) {
    if (handle_ != nullptr)
        return;
    const std::string why = dlerror();
    throw why.find(" map ") != std::string::npos ? system_error("cannot load OpenPMIx", ENOMEM)
                                                 : Error("cannot load OpenPMIx: " + why);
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
