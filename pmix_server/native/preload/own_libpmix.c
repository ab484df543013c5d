#include "preload.h"

#include <stdatomic.h>
#include <stdlib.h>

struct Pinned {
    struct dl_phdr_info object;
    void* handle;
};

static _Atomic(struct Pinned*) own;

struct Search {
    const void* address;
    struct dl_phdr_info found;
};

static void keep(struct Search* search, const struct dl_phdr_info* object) {
    search->found.dlpi_addr = object->dlpi_addr;
    search->found.dlpi_name = object->dlpi_name;
    search->found.dlpi_phdr = object->dlpi_phdr;
    search->found.dlpi_phnum = object->dlpi_phnum;
}

// An MPI may embed PMIx, so file names prove nothing. Of the objects that define PMIx_Init, prefer
// the caller, or else take the first.
static int consider(struct dl_phdr_info* object, size_t size, void* context) {
    (void)size;
    struct Search* search = context;
    if (!has_address(object, &own) && find_definition(loaded_object(object), "PMIx_Init") != NULL &&
        (search->found.dlpi_name == NULL || has_address(object, search->address)))
        keep(search, object);
    return 0;
}

const struct dl_phdr_info* own_libpmix(const void* caller) {
    struct Pinned* known = atomic_load_explicit(&own, memory_order_acquire);
    if (known != NULL)
        return &known->object;
    struct Search search = {caller};
    dl_iterate_phdr(consider, &search);
    struct Pinned* found = search.found.dlpi_name != NULL ? malloc(sizeof *found) : NULL;
    if (found == NULL)
        return NULL;
    found->object = search.found;
    // We keep addresses in this library, so it must outlast the plug-in that loaded it.
    const int flags = RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE;
    found->handle = dlopen != NULL ? dlopen(search.found.dlpi_name, flags) : NULL;
    if (!atomic_compare_exchange_strong(&own, &known, found))
        free(found);
    return &atomic_load(&own)->object;
}

void* find_own_symbol(const char* name) {
    const struct Pinned* known = atomic_load(&own);
    if (known == NULL)
        return NULL;
    if (starts_with(name, "PMIx_"))
        return original_function(&known->object, name);
    return known->handle != NULL ? dlsym(known->handle, name) : NULL;
}

static int keep_if_at(struct dl_phdr_info* object, size_t size, void* context) {
    (void)size;
    struct Search* search = context;
    keep(search, object);
    return has_address(object, search->address);
}

const char* our_path(void) {
    struct Search search = {&own};
    dl_iterate_phdr(keep_if_at, &search);
    return search.found.dlpi_name;
}
