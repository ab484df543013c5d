// MPIwrapper: gives a real MPI the trampoline's ABI.

#include <mpi.h>
#include <stddef.h>

void backend_init(int* rank, int* size) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, rank);
    MPI_Comm_size(MPI_COMM_WORLD, size);
}

int backend_sum(int value) {
    int sum = 0;
    MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

void backend_finalize(void) {
    MPI_Finalize();
}
