/* imbalance STEPS FACTOR: in each step, the last rank works FACTOR times as long as the others, who
 * wait for it in MPI_Barrier. Each rank prints "RANK SHARE", the share of its time that it spent in
 * MPI by its own clock. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char** argv) {
    int rank = 0;
    int size = 0;
    const double start = now();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const double step_time = 0.03 * (rank == size - 1 ? strtod(argv[2], NULL) : 1);
    double worked = 0;
    for (long step = strtol(argv[1], NULL, 10); step > 0; --step) {
        const double began = now();
        while (now() - began < step_time) {
        }
        worked += now() - began;
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
    printf("%d %.3f\n", rank, 1 - worked / (now() - start));
    return 0;
}
