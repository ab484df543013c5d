// MPItrampoline 5: it opens each of MPITRAMPOLINE_PRELOAD and then the wrapper, all with
// RTLD_DEEPBIND, and takes an empty mode for a wrong one.

#include "forward.h"

static void* open_backend(void) {
    const int flags = RTLD_LAZY | RTLD_LOCAL | RTLD_DEEPBIND;
    const char* mode = getenv("MPITRAMPOLINE_DLOPEN_MODE");
    EXPECT(mode == NULL || strcmp(mode, "dlopen") == 0);
    const char* preload = getenv("MPITRAMPOLINE_PRELOAD");
    char* names = strdup(preload != NULL ? preload : "");
    char* rest = NULL;
    for (char* name = strtok_r(names, ":", &rest); name; name = strtok_r(NULL, ":", &rest))
        open_or_exit(name, flags);
    free(names);
    const char* wrapper = getenv("MPITRAMPOLINE_LIB");
    EXPECT(wrapper != NULL);
    return open_or_exit(wrapper, flags);
}
