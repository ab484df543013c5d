// A client of Slurm's pmi.h. The first argument names a mode in the table at the end.

#include "../programs/probe.h"

#include <signal.h>
#include <slurm/pmi.h>
#include <sys/time.h>

static const char* self;
static int spawned;
static int size;
static int rank;
static char space[256];

static void describe(void) {
    int universe = 0;
    int app = 0;
    int count = 0;
    int ranks[8];
    EXPECT(PMI_Get_universe_size(&universe) == PMI_SUCCESS && PMI_Get_appnum(&app) == PMI_SUCCESS);
    EXPECT(PMI_Get_clique_size(&count) == PMI_SUCCESS);
    EXPECT(PMI_Get_clique_ranks(ranks, count - 1) == PMI_ERR_INVALID_LENGTH);
    EXPECT(PMI_Get_clique_ranks(ranks, COUNT(ranks)) == PMI_SUCCESS);
    printf("rank %d of %d in app %d, universe %d, beside %d to %d\n", rank, size, app, universe,
           ranks[0], ranks[count - 1]);
}

static void ignore(int signal) {
    (void)signal;
}

// Like a profiler, it has a timer that interrupts system calls.
static void keys(void) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    char key[32];
    char value[64];
    char expected[64];
    snprintf(key, sizeof key, "key%d", rank);
    snprintf(value, sizeof value, "a b=c;%d", rank);
    EXPECT(PMI_KVS_Put(space, key, value) == PMI_SUCCESS && PMI_KVS_Commit(space) == PMI_SUCCESS);
    EXPECT(PMI_Barrier() == PMI_SUCCESS);
    for (int other = 0; other < size; ++other) {
        snprintf(key, sizeof key, "key%d", other);
        snprintf(expected, sizeof expected, "a b=c;%d", other);
        EXPECT(PMI_KVS_Get(space, key, value, sizeof value) == PMI_SUCCESS);
        EXPECT(strcmp(value, expected) == 0);
    }
    EXPECT(PMI_KVS_Get(space, key, value, (int)strlen(expected)) == PMI_ERR_INVALID_LENGTH);
    EXPECT(PMI_KVS_Get(space, "unknown", value, sizeof value) == PMI_FAIL);
}

static void names(void) {
    char port[256];
    if (rank == 0)
        EXPECT(PMI_Publish_name("ocean", "port 1") == PMI_SUCCESS);
    EXPECT(PMI_Barrier() == PMI_SUCCESS);
    EXPECT(PMI_Lookup_name("ocean", port) == PMI_SUCCESS && strcmp(port, "port 1") == 0);
    EXPECT(PMI_Barrier() == PMI_SUCCESS);
    if (rank == 0)
        EXPECT(PMI_Unpublish_name("ocean") == PMI_SUCCESS &&
               PMI_Lookup_name("ocean", port) == PMI_FAIL);
}

static void child(void) {
    char gift[16];
    EXPECT(spawned && PMI_KVS_Get(space, "gift", gift, sizeof gift) == PMI_SUCCESS);
    printf("child %d of %d got %s\n", rank, size, gift);
}

static void spawn(void) {
    const char* argv[] = {"child", NULL};
    int error = 1;
    if (rank == 0)
        EXPECT(PMI_Spawn_multiple(1, &self, (const char**[]){argv}, (int[]){2}, (int[]){0}, NULL, 1,
                                  &(PMI_keyval_t){"gift", "a;b"}, &error) == PMI_SUCCESS &&
               !error);
}

static void aborts(void) {
    if (rank == size - 1)
        PMI_Abort(7, "out of ideas");
    PMI_Barrier();
}

static void dropped_call(void) {
    EXPECT(PMI_KVS_Destroy(space) == PMI_FAIL);
}

int main(int argc, char** argv) {
    static const struct Mode modes[] = {MODE(describe),    MODE(keys),  MODE(names),
                                        MODE(spawn),       MODE(child), MODE(aborts),
                                        MODE(dropped_call)};
    EXPECT(argc == 2 && PMI_Get_rank(&rank) == PMI_ERR_INIT && PMI_Init(&spawned) == PMI_SUCCESS);
    EXPECT(PMI_Get_rank(&rank) == PMI_SUCCESS && PMI_Get_size(&size) == PMI_SUCCESS);
    EXPECT(PMI_KVS_Get_my_name(space, sizeof space) == PMI_SUCCESS);
    self = argv[0];
    run_mode(modes, COUNT(modes), argv[1]);
    EXPECT(PMI_Finalize() == PMI_SUCCESS);
    return 0;
}
