// A client of Slurm's libpmi2. The first argument names a mode in the table at the end.

#include "../programs/probe.h"

#include <slurm/pmi2.h>

static const char* self;
static int spawned;
static int size;
static int rank;
static int app;

static const char* numbered(const char* stem, int index) {
    static char text[PMI2_MAX_KEYLEN];
    snprintf(text, sizeof text, "%s%d", stem, index);
    return text;
}

static const char* value_of(const char* key) {
    static char value[PMI2_MAX_VALLEN];
    int length = 0;
    return PMI2_KVS_Get(NULL, PMI2_ID_NULL, key, value, sizeof value, &length) == PMI2_SUCCESS
               ? value
               : "nothing";
}

static const char* job_attribute(const char* key) {
    static char value[PMI2_MAX_VALLEN];
    int found = 0;
    EXPECT(PMI2_Info_GetJobAttr(key, value, sizeof value, &found) == PMI2_SUCCESS);
    return found ? value : "nothing";
}

static void describe(void) {
    printf("rank %d of %d in app %d, ", rank, size, app);
    printf("universe %s, ", job_attribute("universeSize"));
    printf("mapping %s\n", job_attribute("PMI_process_mapping"));
    EXPECT(!spawned && strcmp(job_attribute("unknown"), "nothing") == 0);
}

static void keys(void) {
    char value[PMI2_MAX_VALLEN];
    snprintf(value, sizeof value, "a b=c;;%d;", rank);
    EXPECT(PMI2_KVS_Put(numbered("key", rank), value) == PMI2_SUCCESS);
    EXPECT(PMI2_KVS_Fence() == PMI2_SUCCESS);
    for (int other = 0; other < size; ++other) {
        snprintf(value, sizeof value, "a b=c;;%d;", other);
        EXPECT(strcmp(value_of(numbered("key", other)), value) == 0);
    }
    EXPECT(strcmp(value_of("unknown"), "nothing") == 0);
}

// The node's last rank puts the attribute, and the others wait for it.
static void node_attributes(void) {
    char value[PMI2_MAX_VALLEN];
    int found = 1;
    EXPECT(PMI2_Info_GetNodeAttr("host", value, sizeof value, &found, 0) == PMI2_SUCCESS && !found);
    EXPECT(PMI2_KVS_Fence() == PMI2_SUCCESS);
    if (number(getenv("MPI_LOCALRANKID")) == number(getenv("MPI_LOCALNRANKS")) - 1)
        EXPECT(PMI2_Info_PutNodeAttr("host", own_host()) == PMI2_SUCCESS);
    EXPECT(PMI2_KVS_Fence() == PMI2_SUCCESS);
    if (number(getenv("MPI_LOCALRANKID")) == 0)
        EXPECT(PMI2_Info_PutNodeAttr("late", "value") == PMI2_SUCCESS);
    EXPECT(PMI2_Info_GetNodeAttr("late", value, sizeof value, &found, 1) == PMI2_SUCCESS && found);
    EXPECT(PMI2_Info_GetNodeAttr("host", value, sizeof value, &found, 0) == PMI2_SUCCESS && found);
    EXPECT(strcmp(value, own_host()) == 0);
}

static void ring(void) {
    char left[32];
    char right[32];
    int position = -1;
    int members = 0;
    EXPECT(PMIX_Ring(numbered("", rank), &position, &members, left, right, sizeof left) ==
           PMI2_SUCCESS);
    EXPECT(position == rank && members == size);
    EXPECT(number(left) == (rank + size - 1) % size && number(right) == (rank + 1) % size);
}

static void names(void) {
    char port[PMI2_MAX_VALLEN];
    if (rank == 0)
        EXPECT(PMI2_Nameserv_publish("ocean", NULL, "port;1") == PMI2_SUCCESS);
    EXPECT(PMI2_KVS_Fence() == PMI2_SUCCESS);
    EXPECT(PMI2_Nameserv_lookup("ocean", NULL, port, sizeof port) == PMI2_SUCCESS);
    EXPECT(strcmp(port, "port;1") == 0);
    EXPECT(PMI2_KVS_Fence() == PMI2_SUCCESS);
    if (rank == 0) {
        EXPECT(PMI2_Nameserv_unpublish("ocean", NULL) == PMI2_SUCCESS);
        EXPECT(PMI2_Nameserv_lookup("ocean", NULL, port, sizeof port) != PMI2_SUCCESS);
    }
}

static void child(void) {
    EXPECT(spawned && PMI2_KVS_Fence() == PMI2_SUCCESS);
    printf("child %d of %d in app %d got %s\n", rank, size, app, value_of("gift"));
}

static void spawn(void) {
    const char* programs[] = {self, self};
    const char* argv[] = {"child"};
    const char** argvs[] = {argv, argv};
    const MPID_Info gift = {.key = "gift", .value = "a;b"};
    const MPID_Info* preput[] = {&gift};
    const MPID_Info* infos[] = {NULL, NULL};
    char job[PMI2_MAX_VALLEN];
    int errors[2];
    if (rank == 0)
        EXPECT(PMI2_Job_Spawn(2, programs, (int[]){1, 1}, argvs, (int[]){1, 1}, (int[]){0, 0},
                              infos, 1, preput, job, sizeof job, errors) == PMI2_SUCCESS);
}

static void aborts(void) {
    if (rank == size - 1)
        PMI2_Abort(1, "out of ideas");
    PMI2_KVS_Fence();
}

int main(int argc, char** argv) {
    static const struct Mode modes[] = {MODE(describe), MODE(keys),  MODE(node_attributes),
                                        MODE(ring),     MODE(names), MODE(spawn),
                                        MODE(child),    MODE(aborts)};
    EXPECT(argc == 2 && PMI2_Init(&spawned, &size, &rank, &app) == PMI2_SUCCESS);
    self = argv[0];
    run_mode(modes, COUNT(modes), argv[1]);
    EXPECT(PMI2_Finalize() == PMI2_SUCCESS);
    return 0;
}
