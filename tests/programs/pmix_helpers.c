// Tries what a libpmix does without a server, after PMIx_Init, and prints the outcomes, which must
// be the same on every front end: pmix_helpers LIBRARY answers|reports|call [NAME...]

#include "probe.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pmix.h>
#include <sys/resource.h>
#include <sys/wait.h>

static void* library;
static pmix_proc_t self;

#define CALL(function) ((__typeof__(&(function)))dlsym(library, #function))

// `shape` has a letter for each argument: P for a pointer to zeros, 1 for that number, 0 for null.
static bool survives(const char* name, const char* shape) {
    const pid_t child = fork();
    if (child == 0) {
        const int nowhere = open("/dev/null", O_WRONLY);
        dup2(nowhere, STDOUT_FILENO);
        dup2(nowhere, STDERR_FILENO);
        uintptr_t words[6];
        for (size_t i = 0; i < COUNT(words); ++i)
            words[i] = shape[i] == 'P' ? (uintptr_t)calloc(1, 8192) : shape[i] == '1';
        int (*function)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t) =
            dlsym(library, name);
        _exit(function(words[0], words[1], words[2], words[3], words[4], words[5]) ==
              PMIX_ERR_INIT);
    }
    int status = -1;
    waitpid(child, &status, 0);
    return status == 0;
}

static void call_helper(const char* name) {
    static const char* const shapes[] = {"PPPPPP", "P1PPPP", "PPP1PP", "PP1PPP", "1PPPPP",
                                         "11PPPP", "P11PPP", "PP11PP", "000000"};
    size_t shape = 0;
    while (shape < COUNT(shapes) && !survives(name, shapes[shape]))
        ++shape;
    printf("%s %s\n", name, shape < COUNT(shapes) ? "works" : "fails");
}

static void compress(void) {
    static const uint8_t zeros[100000];
    uint8_t* packed = NULL;
    uint8_t* unpacked = NULL;
    size_t size = 0;
    if (CALL(PMIx_Data_compress) == NULL)
        return;
    const bool shrank = CALL(PMIx_Data_compress)(zeros, sizeof zeros, &packed, &size);
    printf("compressed: %d\n", shrank);
    EXPECT(!shrank || (CALL(PMIx_Data_decompress)(packed, size, &unpacked, &size) &&
                       size == sizeof zeros && memcmp(zeros, unpacked, size) == 0));
}

static void describe(void) {
    printf("attribute: %s\n", CALL(PMIx_Get_attribute_string)("PMIX_JOB_SIZE"));
    printf("name: %s\n", CALL(PMIx_Get_attribute_name)(PMIX_JOB_SIZE));
    char* text = NULL;
    uint32_t number = 7;
    EXPECT(CALL(PMIx_Data_print)(&text, NULL, &number, PMIX_UINT32) == PMIX_SUCCESS);
    printf("printed: %s\n", text);
}

static void locate(void) {
    int (*as_list)(char**, void*) = dlsym(library, "hwloc_bitmap_list_asprintf");
    pmix_topology_t topology = {0};
    pmix_cpuset_t cpuset = {0};
    char* text = NULL;
    if (as_list == NULL) // built without hwloc
        return;
    EXPECT(CALL(PMIx_Load_topology)(&topology) == PMIX_SUCCESS);
    EXPECT(CALL(PMIx_Get_cpuset)(&cpuset, PMIX_CPUBIND_PROCESS) == PMIX_SUCCESS);
    as_list(&text, cpuset.bitmap);
    printf("cpuset: %s\n", text);

    pmix_device_distance_t* distances = NULL;
    size_t count = 0;
    const pmix_status_t status =
        CALL(PMIx_Compute_distances)(&topology, &cpuset, NULL, 0, &distances, &count);
    EXPECT(status != PMIX_ERR_INIT);
    for (size_t i = 0; status == PMIX_SUCCESS && i < count; ++i)
        printf("distance to %s: %u\n", distances[i].osname, distances[i].mindist);

    pmix_locality_t shared = 0;
    const int known = CALL(PMIx_Get_relative_locality)("hwloc:SK0:CR0", "hwloc:SK0:CR1", &shared);
    printf("locality: %d, %x\n", known, shared);
}

static void query(void) {
    char* keys[] = {PMIX_JOB_SIZE, NULL};
    pmix_proc_t job = self;
    job.rank = PMIX_RANK_WILDCARD;
    pmix_info_t about = {PMIX_PROCID, 0, {PMIX_PROC, {.proc = &job}}};
    pmix_query_t question = {keys, &about, 1};
    pmix_info_t* results = NULL;
    size_t count = 0;
    EXPECT(CALL(PMIx_Query_info)(&question, 1, &results, &count) == PMIX_SUCCESS && count == 1);
    printf("%s: %u\n", results->key, results->value.data.uint32);
    keys[0] = "pmix.only.at.ibm";
    EXPECT(CALL(PMIx_Query_info)(&question, 1, &results, &count) != PMIX_SUCCESS);
}

static void log_a_line(void) {
    const pmix_info_t entry = {PMIX_LOG_STDERR, 0, {PMIX_STRING, {.string = "logged\n"}}};
    EXPECT(CALL(PMIx_Log)(&entry, 1, NULL, 0) == PMIX_SUCCESS);
}

int main(int argc, char** argv) {
    EXPECT(argc > 2);
    setvbuf(stdout, NULL, _IOLBF, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    EXPECT(library != NULL && CALL(PMIx_Init)(&self, NULL, 0) == PMIX_SUCCESS);
    for (int name = 3; name < argc; ++name)
        call_helper(argv[name]);
    if (strcmp(argv[2], "answers") == 0) {
        compress();
        describe();
        locate();
    } else if (strcmp(argv[2], "reports") == 0) {
        query();
        log_a_line();
    }
    EXPECT(CALL(PMIx_Finalize)(NULL, 0) == PMIX_SUCCESS);
    return 0;
}
