// Linked into the programs of an Open MPI that was built for /usr, and lies elsewhere.

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((constructor)) static void name_its_directories(int argc, char** argv) {
    (void)argc;
    setenv("OPAL_PREFIX", UNPACKED_ROOT "/usr", 1);
    setenv("OPAL_PKGDATADIR", UNPACKED_ROOT "/usr/share/openmpi", 1);
    setenv("OPAL_SYSCONFDIR", UNPACKED_ROOT "/etc/openmpi", 1);
    setenv("OPAL_LIBDIR", UNPACKED_LIB "/openmpi/lib", 1);
    setenv("PMIX_INSTALL_PREFIX", UNPACKED_LIB "/pmix2", 1);
    setenv("PMIX_MCA_mca_base_component_path", UNPACKED_LIB "/pmix2/lib/pmix", 1);
    // Its plug-ins' own search path leads to this system's libraries.
    const char* path = getenv("LD_LIBRARY_PATH");
    if (path == NULL || strcmp(path, UNPACKED_LIB) != 0) {
        setenv("LD_LIBRARY_PATH", UNPACKED_LIB, 1);
        execv(argv[0], argv);
    }
}
