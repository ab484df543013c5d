// Passes each rank's number to the next. Given an argument, fails unless the job has that size.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    int rank, size, heard;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    const int next = (rank + 1) % size;
    const int previous = (rank + size - 1) % size;
    MPI_Sendrecv(&rank, 1, MPI_INT, next, 0, &heard, 1, MPI_INT, previous, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    printf("rank %d of %d heard from rank %d\n", rank, size, heard);

    const int wrong_size = argc > 1 && size != strtol(argv[1], NULL, 10);
    MPI_Finalize();
    return heard != previous || wrong_size;
}
