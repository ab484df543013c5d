/* An MPI job that hangs. Each rank prints "rank RANK pid PID". Then rank 2 waits as its argument
 * says, and the others wait for it in MPI_Allreduce:
 *
 *     read FIFO     reads a byte from the FIFO
 *     epoll FIFO    waits for that byte in epoll_wait, and fails if it is interrupted
 *     disk FIFO     sleeps uninterruptibly until that byte comes
 *
 * At the end each prints "done RANK". */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noinline)) static int read_mesh(int fifo) {
    char byte = 0;
    return read(fifo, &byte, 1) != 1; /* stuck */
}

static inline __attribute__((always_inline)) int poll_mesh(int fifo) {
    struct epoll_event event = {.events = EPOLLIN};
    const int poller = epoll_create1(0);
    epoll_ctl(poller, EPOLL_CTL_ADD, fifo, &event);
    return epoll_wait(poller, &event, 1, -1) != 1;
}

/* The parent of vfork sleeps in state D until its child ends. */
__attribute__((noinline)) static int wait_for_disk(int fifo) {
    char byte = 0;
    const pid_t child = vfork(); // NOLINT(bugprone-unsafe-functions)
    if (child == 0)
        _exit(read(fifo, &byte, 1) != 1);
    return waitpid(child, NULL, 0) != child;
}

__attribute__((noinline)) static int solve(int failed) {
    int failures = 0;
    MPI_Allreduce(&failed, &failures, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return failures;
}

int main(int argc, char** argv) {
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int fifo = open(argv[2], O_RDWR);
    printf("rank %d pid %d\n", rank, getpid());
    fflush(stdout);

    int failed = 0;
    if (rank == 2 && strcmp(argv[1], "epoll") == 0)
        failed = poll_mesh(fifo);
    else if (rank == 2 && strcmp(argv[1], "disk") == 0)
        failed = wait_for_disk(fifo);
    else if (rank == 2)
        failed = read_mesh(fifo);
    const int failures = solve(failed);
    printf("done %d\n", rank);
    MPI_Finalize();
    return failures;
}
