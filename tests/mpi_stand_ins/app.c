#include "../programs/probe.h"
#include "small_mpi.h"

int main(void) {
    int rank = -1;
    int size = -1;
    small_mpi_init(&rank, &size);
    EXPECT(small_mpi_sum(rank) == size * (size - 1) / 2);
    printf("rank %d of %d\n", rank, size);
    if (getenv("STAND_IN_EXPECTS_NATIVE") != NULL)
        EXPECT(maps_native_memory());
    small_mpi_finalize();
    return 0;
}
