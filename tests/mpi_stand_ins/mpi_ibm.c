// Spectrum MPI's libmpi_ibm: it fails without what its launchers are known to provide.

#include "forward.h"

static void* open_backend(void) {
    EXPECT(getenv("OMPI_COMM_WORLD_RANK") != NULL); // its licence check
    EXPECT(getenv("MPI_ROOT") != NULL);
    const char* layer = getenv("OMPI_MCA_pml");
    EXPECT(layer != NULL && strcmp(layer, "pami") == 0);
    return open_or_exit("libpami.so.3", RTLD_NOW);
}
