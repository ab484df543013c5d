// Linked into the programs of an Open MPI that was built for /usr, and lies elsewhere.

#include <stdlib.h>

__attribute__((constructor)) static void name_its_directories(void) {
    setenv("OPAL_PREFIX", UNPACKED_ROOT "/usr", 1);
    setenv("OPAL_PKGDATADIR", UNPACKED_ROOT "/usr/share/openmpi", 1);
    setenv("OPAL_SYSCONFDIR", UNPACKED_ROOT "/etc/openmpi", 1);
    setenv("OPAL_LIBDIR", UNPACKED_LIB "/openmpi/lib", 1);
    setenv("PMIX_INSTALL_PREFIX", UNPACKED_LIB "/pmix2", 1);
    setenv("PMIX_MCA_mca_base_component_path", UNPACKED_LIB "/pmix2/lib/pmix", 1);
}
