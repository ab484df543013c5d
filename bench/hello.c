// The MPI program that jobshell-bench runs: hello [CHILDREN]
// Alone, rank 0 says how many ranks took part. With a number, it spawns so many copies of itself,
// and reports as jobshell-probe does how long it took until it had heard from all of them.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static const int one = 1;

static void greet(void) {
    int rank, ranks = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Reduce(&one, &ranks, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("hello from %d ranks\n", ranks);
}

static void spawn(char* program, int count) {
    MPI_Comm children;
    int heard = 0;
    const double start = MPI_Wtime();
    MPI_Comm_spawn(program, MPI_ARGV_NULL, count, MPI_INFO_NULL, 0, MPI_COMM_SELF, &children,
                   MPI_ERRCODES_IGNORE);
    MPI_Reduce(&one, &heard, 1, MPI_INT, MPI_SUM, MPI_ROOT, children);
    if (heard == count)
        printf("samples - 1 %.0f\n", (MPI_Wtime() - start) * 1e9);
    MPI_Comm_disconnect(&children);
}

static void answer(MPI_Comm parent) {
    MPI_Reduce(&one, NULL, 1, MPI_INT, MPI_SUM, 0, parent);
    MPI_Comm_disconnect(&parent);
}

int main(int argc, char** argv) {
    MPI_Comm parent;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL)
        answer(parent);
    else if (argc > 1)
        spawn(argv[0], (int)strtol(argv[1], NULL, 10));
    else
        greet();
    MPI_Finalize();
    return 0;
}
