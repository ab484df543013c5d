/* An MPI job whose rank 2 crashes in the way that the argument names, while the others wait. */
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static int* volatile nowhere;
static void (*volatile no_function)(void);
static volatile int zero;

__attribute__((noinline)) static int descend(int depth) {
    volatile char frame[4096];
    frame[0] = (char)depth;
    return zero != 0 ? 0 : descend(depth + 1) + frame[0];
}

__attribute__((noinline)) static void* halo(void* way) {
    volatile char* empty_file =
        mmap(NULL, 1, PROT_READ, MAP_SHARED, (int)syscall(SYS_memfd_create, "empty", 0), 0);
    if (strcmp(way, "segv") == 0)
        *nowhere = 1; /* segv */
    if (strcmp(way, "bus") == 0)
        zero = *empty_file != 0; /* bus */
    if (strcmp(way, "fpe") == 0)
        zero = 7 / zero; /* fpe */
    if (strcmp(way, "ill") == 0)
        __builtin_trap(); /* ill */
    if (strcmp(way, "abort") == 0)
        abort(); /* abort */
    if (strcmp(way, "null") == 0)
        no_function(); /* null */
    if (strcmp(way, "overflow") == 0)
        zero = descend(0);
    return NULL;
}

int main(int argc, char** argv) {
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    pthread_t thread = 0;
    if (rank == 2 && strcmp(argv[1], "thread") == 0) {
        pthread_create(&thread, NULL, halo, "segv");
        pthread_join(thread, NULL);
    } else if (rank == 2) {
        halo(argv[1]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
