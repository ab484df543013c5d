#include "pmix_server/native/client/own_libpmix.hpp"

#include "support/error.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace jobshell::native {
namespace {

link_map* object_at(const void* address) {
    Dl_info info{};
    void* object = nullptr;
    dladdr1(address, &info, &object, RTLD_DL_LINKMAP);
    return static_cast<link_map*>(object);
}

// Where the loader would look for a library that this object needs.
std::vector<std::string> search_path_of(link_map* object) {
    Dl_serinfo sizes{};
    if (object == nullptr || dlinfo(object, RTLD_DI_SERINFOSIZE, &sizes) != 0)
        return {};
    std::vector<Dl_serinfo> storage(sizes.dls_size / sizeof sizes + 1, sizes);
    dlinfo(object, RTLD_DI_SERINFO, storage.data());
    const Dl_serpath* first = &storage.front().dls_serpath[0];
    std::vector<std::string> directories;
    for (const Dl_serpath* path = first; path != first + sizes.dls_cnt; ++path)
        directories.emplace_back(path->dls_name);
    return directories;
}

link_map* ourselves() {
    static link_map* const object = object_at(reinterpret_cast<void*>(&object_at));
    return object;
}

// The handle of the library that this address is in, if that is another libpmix.
void* other_libpmix_at(const void* address) {
    const link_map* object = object_at(address);
    const bool is_one = object != nullptr && object != ourselves() &&
                        std::strstr(object->l_name, "/libpmix.so") != nullptr;
    return is_one ? dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
}

void* open_own_libpmix(const void* caller) {
    if (void* library = other_libpmix_at(caller))
        return library;
    std::vector<std::string> candidates;
    for (const std::string& directory : search_path_of(object_at(caller)))
        candidates.push_back(directory + "/libpmix.so.2");
    // These two also cover a library that only the loader's cache knows.
    if (const char* resolved = std::getenv("JOBSHELL_PMIX_LIBRARY"))
        candidates.emplace_back(resolved);
    candidates.emplace_back(JOBSHELL_OPENPMIX_LIBRARY);

    for (const std::string& path : candidates)
        if (void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL))
            if (library != ourselves())
                return library;
    return nullptr;
}

// Our soname answers for "libpmix.so.2". Opening ourselves as "libpmix.so", through our own
// DT_RPATH, makes the loader remember that name too, whatever the program's search path holds.
__attribute__((constructor)) void claim_unversioned_name() {
    // dlopen goes by its return address, so this must not become a tail call.
    [[maybe_unused]] void* const volatile self = dlopen("libpmix.so", RTLD_LAZY | RTLD_NOLOAD);
}

} // namespace

void* find_in_calling_libpmix(const char* name, const void* caller) noexcept {
    void* library = other_libpmix_at(caller);
    return library != nullptr ? dlsym(library, name) : nullptr;
}

void* expose_calling_libpmix(const char* name, const void* caller) noexcept {
    // An MPI may have a libpmix inside, so the object's name proves nothing.
    const link_map* object = object_at(caller);
    void* library =
        object != nullptr ? dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL) : nullptr;
    void* function = library != nullptr ? dlsym(library, name) : nullptr;
    const bool is_its_own = function != nullptr && object_at(function) == object;
    return is_its_own ? function : find_in_own_libpmix(name, caller);
}

void* look_in_own_libpmix(const char* name, const void* caller) noexcept {
    static void* const library = open_own_libpmix(caller);
    return library != nullptr ? dlsym(library, name) : nullptr;
}

void* find_in_own_libpmix(const char* name, const void* caller) noexcept {
    void* function = look_in_own_libpmix(name, caller);
    if (function == nullptr) {
        std::fprintf(stderr,
                     "jobshell: the program called %s, which its libpmix.so.2 does not have; "
                     "try -o pmix=openpmix\n",
                     name);
        _exit(exit_status::not_found);
    }
    return function;
}

} // namespace jobshell::native
