// The MPI job that jobshell-bench times from start to end. Rank 0 says how many ranks took part.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
    int rank, one = 1, ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Reduce(&one, &ranks, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("hello from %d ranks\n", ranks);
    MPI_Finalize();
    return 0;
}
