// Finds MPICH, and the libraries below it, among the objects that the process has loaded.

#include "preload.h"

#include <stddef.h>

bool is_libmpich(const struct dl_phdr_info* object) {
    return starts_with(file_name(object->dlpi_name), "libmpi") &&
           (find_definition(loaded_object(object), "MPIR_Err_create_code") != NULL ||
            find_definition(loaded_object(object), "MPIR_Dup_fn") != NULL);
}

static int visit_if_libmpich(struct dl_phdr_info* object, size_t size, void* visit) {
    (void)size;
    if (!is_libmpich(object))
        return 0;
    (*(VisitLibrary**)visit)(object);
    return 1;
}

bool visit_libmpich(VisitLibrary* visit) {
    return dl_iterate_phdr(visit_if_libmpich, (void*)&visit) == 1;
}

struct FunctionSearch {
    const char* library;
    const char* name;
    void* found;
};

static int look_in_library(struct dl_phdr_info* object, size_t size, void* context) {
    (void)size;
    struct FunctionSearch* search = context;
    if (starts_with(file_name(object->dlpi_name), search->library))
        search->found = original_function(object, search->name);
    return 0;
}

void* library_function(const char* library, const char* name) {
    struct FunctionSearch search = {library, name, NULL};
    dl_iterate_phdr(look_in_library, &search);
    return search.found;
}
