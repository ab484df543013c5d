/* An MPI job with four OpenMP threads to a rank. Each rank prints "ready". One thread of rank 2
 * then waits for a lock that is never released, and the other ranks' threads go idle. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((noinline)) static void update_table(void) {
    pthread_mutex_lock(&table_lock); /* stuck */
    pthread_mutex_unlock(&table_lock);
}

int main(int argc, char** argv) {
    int rank = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &rank);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    pthread_mutex_lock(&table_lock);
    puts("ready");
    fflush(stdout);
#pragma omp parallel for num_threads(4) schedule(static, 1)
    for (int part = 0; part < 4; ++part)
        if (rank == 2 && part == 3)
            update_table();
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
