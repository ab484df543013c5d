// An MPI program: mpi_probe [MODE [NUMBER]]. With no mode each rank prints "rank R of N".
// Modes check their own results. Where one rank misbehaves, it is the last.

#include "probe.h"

#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>
#include <sys/syscall.h>

static int rank, size;
static const char* argument;

static int sum_over(MPI_Comm comm, int value) {
    int sum = 0;
    MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, comm);
    return sum;
}

static void hello(void) {
    EXPECT(sum_over(MPI_COMM_WORLD, rank) == size * (size - 1) / 2);
    printf("rank %d of %d\n", rank, size);
}

static void front_end(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    printf("%s\n", maps_native_memory() ? "native" : "other");
}

static MPI_Comm node_comm(void) {
    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &node);
    return node;
}

static void where(void) {
    MPI_Comm node = node_comm();
    printf("rank %d on %s with %d\n", rank, own_host(), sum_over(node, 1));
    MPI_Comm_free(&node);
}

static void appnum(void) {
    int* app = NULL;
    int found = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, (void*)&app, &found);
    EXPECT(found);
    printf("rank %d of %d in app %d\n", rank, sum_over(MPI_COMM_WORLD, 1), *app);
}

static void collectives(void) {
    enum { block = 20000 };
    int* sent = calloc((size_t)size * block, sizeof(int));
    int* received = calloc((size_t)size * block, sizeof(int));
    for (int i = 0; i < size * block; ++i)
        sent[i] = rank * 1000 + i / block;
    MPI_Alltoall(sent, block, MPI_INT, received, block, MPI_INT, MPI_COMM_WORLD);
    for (int i = 0; i < size * block; ++i)
        EXPECT(received[i] == i / block * 1000 + rank);
    MPI_Bcast(sent, block, MPI_INT, size - 1, MPI_COMM_WORLD);
    EXPECT(sent[block - 1] == (size - 1) * 1000);
    free(sent);
    free(received);
}

static void shared_window(void) {
    MPI_Comm node = node_comm();
    const int neighbours = sum_over(node, 1);
    int* own = NULL;
    MPI_Win window;
    MPI_Win_allocate_shared(sizeof(int), sizeof(int), MPI_INFO_NULL, node, (void*)&own, &window);
    MPI_Win_fence(0, window);
    *own = rank + 1;
    MPI_Win_fence(0, window);
    int sum = 0;
    for (int peer = 0; peer < neighbours; ++peer) {
        MPI_Aint bytes = 0;
        int unit = 0;
        int* theirs = NULL;
        MPI_Win_shared_query(window, peer, &bytes, &unit, (void*)&theirs);
        sum += *theirs;
    }
    EXPECT(sum == sum_over(node, rank + 1));
    MPI_Win_free(&window);
    MPI_Comm_free(&node);
}

static void intercomm(void) {
    MPI_Comm half, between, merged;
    const int odd = rank % 2;
    MPI_Comm_split(MPI_COMM_WORLD, odd, rank, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, !odd, 5, &between);
    EXPECT(sum_over(between, 1) == (size + odd) / 2);
    MPI_Intercomm_merge(between, odd, &merged);
    EXPECT(sum_over(merged, 1) == size);
    MPI_Comm_free(&merged);
    MPI_Comm_free(&between);
    MPI_Comm_free(&half);
}

// Leaves the file "letters", with one for each rank.
static void file_io(void) {
    MPI_File file;
    char letter = (char)('a' + rank);
    EXPECT(MPI_File_open(MPI_COMM_WORLD, "letters", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL,
                         &file) == MPI_SUCCESS);
    MPI_File_write_at_all(file, rank, &letter, 1, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_sync(file);
    MPI_File_read_at_all(file, (rank + 1) % size, &letter, 1, MPI_CHAR, MPI_STATUS_IGNORE);
    EXPECT(letter == 'a' + (rank + 1) % size);
    MPI_File_close(&file);
}

static void work(void) {
    collectives();
    shared_window();
    intercomm();
    file_io();
    where();
}

// As PAMI does: finds PMIx by name and initialises it a second time, beside the MPI.
static void pmix_beside(void) {
    struct {
        char nspace[256];
        unsigned rank;
    } self;
    void* library = dlopen(argument, RTLD_NOW);
    EXPECT(library != NULL);
    int (*init)(void*, void*, size_t) = dlsym(library, "PMIx_Init");
    int (*fence)(void*, size_t, void*, size_t) = dlsym(library, "PMIx_Fence");
    int (*finalize)(void*, size_t) = dlsym(library, "PMIx_Finalize");
    EXPECT(init(&self, NULL, 0) == 0 && (int)self.rank == rank);
    EXPECT(fence(NULL, 0, NULL, 0) == 0);
    EXPECT(finalize(NULL, 0) == 0);
    hello();
}

static void runs(void) {
    EXPECT(system(argument) == 0);
    hello();
}

static void info_env(void) {
    static const char* const keys[] = {"command", "argv", "wdir", "ompi_num_apps"};
    for (size_t i = 0; i < COUNT(keys); ++i) {
        char value[MPI_MAX_INFO_VAL + 1] = "";
        int found = 0;
        MPI_Info_get(MPI_INFO_ENV, keys[i], MPI_MAX_INFO_VAL, value, &found);
        printf("%s=%s\n", keys[i], value);
    }
}

static void variable(void) {
    const char* value = getenv(argument);
    printf("%s\n", value != NULL ? value : "unset");
}

static _Atomic int yield_count;

static _Atomic int yields_in_handler;

int sched_yield(void) {
    ++yield_count;
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    yields_in_handler += sigismember(&blocked, SIGURG);
    return (int)syscall(SYS_sched_yield);
}

static void yields(void) {
    enum { polls = 1000 };
    MPI_Request receipt;
    MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &receipt);
    const int before = yield_count;
    for (int poll = 0, is_done = 0; poll < polls; ++poll)
        MPI_Test(&receipt, &is_done, MPI_STATUS_IGNORE);
    if (rank == 0)
        printf("%s\n", yield_count - before > polls / 10 ? "yields" : "spins");
    MPI_Send(NULL, 0, MPI_INT, rank, 0, MPI_COMM_WORLD);
    MPI_Wait(&receipt, MPI_STATUS_IGNORE);
}

static void init_yields(void) {
    const int own = yields_in_handler;
    int total = 0;
    MPI_Reduce(&own, &total, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (signal(SIGURG, SIG_DFL) != SIG_DFL)
        printf("SIGURG is taken\n");
    if (rank == 0)
        printf("%s\n", total > 0 ? "interrupted" : "left alone");
}

static void spawn(void) {
    MPI_Comm children;
    MPI_Comm_spawn("/bin/true", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children,
                   MPI_ERRCODES_IGNORE);
}

static void last_rank_does(void (*misdeed)(void)) {
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1)
        misdeed();
    MPI_Barrier(MPI_COMM_WORLD);
}

static void call_abort(void) {
    printf("last words\n");
    MPI_Abort(MPI_COMM_WORLD, number(argument));
}

static void call_exit(void) {
    exit(number(argument));
}

static void raise_signal(void) {
    raise(number(argument));
}

static void aborts(void) {
    last_rank_does(call_abort);
}

static void exits(void) {
    last_rank_does(call_exit);
}

static void raises(void) {
    last_rank_does(raise_signal);
}

// It waits inside the MPI, which may not yet have sent what other ranks need of this one.
static void waits(void) {
    collectives();
    printf("ready\n");
    MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
    static const struct Mode modes[] = {
        MODE(hello),    MODE(front_end),   MODE(where),  MODE(appnum),
        MODE(work),     MODE(pmix_beside), MODE(spawn),  MODE(aborts),
        MODE(exits),    MODE(raises),      MODE(waits),  MODE(runs),
        MODE(info_env), MODE(variable),    MODE(yields), MODE(init_yields),
    };
    if (argc < 2 || strcmp(argv[1], "aborts") != 0) // last words must arrive without this
        setvbuf(stdout, NULL, _IOLBF, 0);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    argument = argc > 2 ? argv[2] : NULL;
    run_mode(modes, COUNT(modes), argc > 1 ? argv[1] : "hello");
    MPI_Finalize();
    return 0;
}
