// The MPI program that jobshell-bench runs: hello [WORK NUMBER]
// Alone, rank 0 says how many ranks took part. "mpi-spawn" spawns NUMBER copies of the program.
// "allreduce", "latency" and "bandwidth" repeat an exchange for NUMBER milliseconds. Times are
// reported as jobshell-probe does.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

static void allreduce(void) {
    int sum;
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

// Each rank sends to the next, and receives from the one before.
static void shift(int bytes) {
    static char sent[1 << 20], received[1 << 20];
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    sent[0] = 1;
    MPI_Sendrecv(sent, bytes, MPI_CHAR, (rank + 1) % size, 0, received, bytes, MPI_CHAR,
                 (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void shift_word(void) {
    shift(8);
}

static void shift_mebibyte(void) {
    shift(1 << 20);
}

// A batch grows until it takes 5 ms, so that agreeing on the next one costs little.
static void repeat(void (*exchange)(void), int milliseconds) {
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    exchange();
    const double end = MPI_Wtime() + milliseconds / 1e3;
    for (int batch = 2; batch > 0; MPI_Bcast(&batch, 1, MPI_INT, 0, MPI_COMM_WORLD)) {
        const double start = MPI_Wtime();
        for (int done = 0; done < batch; ++done)
            exchange();
        const double now = MPI_Wtime();
        if (now - start < 5e-3) {
            batch *= 2;
        } else if (rank == 0) {
            printf("samples - %d %.0f\n", batch, (now - start) / batch * 1e9);
            batch = now < end ? batch : 0;
        }
    }
}

int main(int argc, char** argv) {
    MPI_Comm parent;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&parent);
    const int number = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    if (parent != MPI_COMM_NULL)
        answer(parent);
    else if (argc <= 2)
        greet();
    else if (strcmp(argv[1], "mpi-spawn") == 0)
        spawn(argv[0], number);
    else if (strcmp(argv[1], "allreduce") == 0)
        repeat(allreduce, number);
    else
        repeat(strcmp(argv[1], "latency") == 0 ? shift_word : shift_mebibyte, number);
    MPI_Finalize();
    return 0;
}
