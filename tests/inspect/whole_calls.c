/* An MPI program that fails if a system call is cut short or interrupted, as a stop would do. For
 * two seconds it makes large writes to a pipe that a second thread drains, and short waits. */
#include <mpi.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <unistd.h>

static int ends[2];

static void* drain(void* unused) {
    static char bytes[1 << 16];
    while (read(ends[0], bytes, sizeof bytes) > 0) {
    }
    return unused;
}

int main(int argc, char** argv) {
    static char block[8 << 20];
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    pthread_t reader = 0;
    if (pipe(ends) != 0 || pthread_create(&reader, NULL, drain, NULL) != 0)
        return 2;
    const int poller = epoll_create1(0);
    struct epoll_event event;
    for (const double start = MPI_Wtime(); MPI_Wtime() - start < 2;)
        if (write(ends[1], block, sizeof block) != sizeof block ||
            epoll_wait(poller, &event, 1, 2) != 0)
            return 1;
    return MPI_Finalize();
}
