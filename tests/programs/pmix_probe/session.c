// Init and Finalize, what the job tells its ranks, and the calls that carry no data.

#include "pmix_probe.h"

#include <sched.h>
#include <sys/wait.h>

static uint32_t variable(const char* name) {
    return number(getenv(name));
}

static uint32_t job_number(const char* key) {
    return get_number(PMIX_RANK_WILDCARD, key, PMIX_UINT32);
}

CASE(counted_init) {
    pmix_proc_t again;
    OK(PMIx_Init(&again, NULL, 0));
    EXPECT(again.rank == self.rank && strcmp(again.nspace, self.nspace) == 0);
    OK(PMIx_Init(NULL, NULL, 0));
    OK(PMIx_Finalize(NULL, 0));
    OK(PMIx_Finalize(NULL, 0));
    EXPECT(PMIx_Initialized());
}

static void live_again(const pmix_info_t* directives, size_t count) {
    barrier();
    OK(PMIx_Finalize(directives, count));
    EXPECT(PMIx_Fence(NULL, 0, NULL, 0) == PMIX_ERR_INIT);
    OK(PMIx_Init(&self, NULL, 0));
    put_number(PMIX_GLOBAL, "second life", self.rank);
    exchange();
    EXPECT(get_number(next_rank(), "second life", PMIX_UINT32) == next_rank());
}

CASE(init_after_finalize) {
    live_again(NULL, 0);
}

CASE(finalize_with_barrier) {
    const pmix_info_t together = flag(PMIX_EMBED_BARRIER);
    live_again(&together, 1);
}

CASE(forked_child) {
    if (fork() == 0)
        _exit(PMIx_Fence(NULL, 0, NULL, 0) == PMIX_ERR_INIT && PMIx_Commit() == PMIX_ERR_INIT ? 0
                                                                                              : 1);
    int status = 0;
    EXPECT(wait(&status) > 0 && status == 0);
}

CASE(job_keys) {
    EXPECT(self.rank == variable("JOBSHELL_RANK") && size == variable("JOBSHELL_SIZE"));
    EXPECT(job_number(PMIX_UNIV_SIZE) >= size && job_number(PMIX_MAX_PROCS) >= size);
    EXPECT(job_number(PMIX_LOCAL_SIZE) == variable("JOBSHELL_LOCAL_SIZE"));
    EXPECT(job_number(PMIX_JOB_NUM_APPS) == 1);
    EXPECT(job_number(PMIX_NUM_NODES) == node_of(size - 1) + 1);
    EXPECT(get_number(PMIX_RANK_WILDCARD, PMIX_NPROC_OFFSET, PMIX_UINT32) == 0);
    EXPECT(access(get(PMIX_RANK_WILDCARD, PMIX_NSDIR)->data.string, W_OK) == 0);
    EXPECT(try_get(PMIX_RANK_WILDCARD, "pmix.no.such.key", NULL) == PMIX_ERR_NOT_FOUND);

    char* listed = get(PMIX_RANK_WILDCARD, PMIX_LOCAL_PEERS)->data.string;
    for (pmix_rank_t rank = 0; rank < size; ++rank)
        if (on_this_node(rank))
            EXPECT(number(strsep(&listed, ",")) == (int)rank);
    EXPECT(listed == NULL);
}

// For ranks that are each bound to a hardware thread of their own.
CASE(bound) {
    char cpuset[32];
    snprintf(cpuset, sizeof cpuset, "hwloc:%d", sched_getcpu());
    EXPECT(strcmp(get(self.rank, PMIX_CPUSET)->data.string, cpuset) == 0);
    const char* own = get(self.rank, PMIX_LOCALITY_STRING)->data.string;
    EXPECT(strstr(own, "HT") != NULL);
    EXPECT(size == 1 || strcmp(get(next_rank(), PMIX_LOCALITY_STRING)->data.string, own) != 0);
}

// What the job says of each rank must be what that rank sees for itself.
CASE(topology) {
    pmix_topology_t topology = {NULL, NULL};
    OK(PMIx_Load_topology(&topology));
    EXPECT(topology.topology != NULL && strncmp(topology.source, "hwloc", strlen("hwloc")) == 0);
    const pmix_info_t cached = flag(PMIX_OPTIONAL);
    OK(try_get(PMIX_RANK_WILDCARD, PMIX_HWLOC_XML_V2, &cached));
}

CASE(rank_keys) {
    pmix_value_t host = {PMIX_STRING, .data.string = (char*)own_host()};
    OK(PMIx_Put(PMIX_GLOBAL, "host", &host));
    put_number(PMIX_GLOBAL, "node", variable("JOBSHELL_NODE_ID"));
    put_number(PMIX_GLOBAL, "local", variable("JOBSHELL_LOCAL_RANK"));
    put_number(PMIX_GLOBAL, "app", variable("JOBSHELL_APPNUM"));
    exchange();
    for (pmix_rank_t rank = 0; rank < size; ++rank) {
        const uint32_t local = get_number(rank, "local", PMIX_UINT32);
        EXPECT(get_number(rank, PMIX_LOCAL_RANK, PMIX_UINT16) == local);
        EXPECT(get_number(rank, PMIX_NODE_RANK, PMIX_UINT16) == local);
        EXPECT(get_number(rank, PMIX_GLOBAL_RANK, PMIX_PROC_RANK) == rank);
        EXPECT(node_of(rank) == get_number(rank, "node", PMIX_UINT32));
        EXPECT(get_number(rank, PMIX_APPNUM, PMIX_UINT32) == get_number(rank, "app", PMIX_UINT32));
        EXPECT(!strcmp(get(rank, PMIX_HOSTNAME)->data.string, get(rank, "host")->data.string));
    }
}

static struct Completion event_seen;

static void on_event(size_t handler, pmix_status_t code, const pmix_proc_t* source,
                     pmix_info_t info[], size_t info_count, pmix_info_t results[],
                     size_t result_count, pmix_event_notification_cbfunc_fn_t done, void* data) {
    (void)handler, (void)source, (void)info, (void)info_count, (void)results, (void)result_count;
    done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, data);
    complete(code, &event_seen);
}

CASE(local_event) {
    pmix_status_t code = PMIX_EXTERNAL_ERR_BASE - 1;
    const pmix_status_t handler =
        PMIx_Register_event_handler(&code, 1, NULL, 0, on_event, NULL, NULL);
    EXPECT(handler >= 0);
    struct Completion notified = {0}, removed = {0};
    OK(PMIx_Notify_event(code, &self, PMIX_RANGE_PROC_LOCAL, NULL, 0, complete, &notified));
    OK(await_completion(&notified));
    EXPECT(await_completion(&event_seen) == code);
    OK(PMIx_Deregister_event_handler(handler, complete, &removed));
    OK(await_completion(&removed));
}

static void on_control(pmix_status_t status, pmix_info_t* info, size_t count, void* data,
                       pmix_release_cbfunc_t release, void* release_data) {
    (void)info, (void)count;
    if (release)
        release(release_data);
    complete(status, data);
}

// The test then finds the file gone.
CASE(registered_cleanup) {
    char path[64];
    snprintf(path, sizeof path, "/dev/shm/registered-%u", self.rank);
    create_file(path);
    const pmix_info_t cleanup = {PMIX_REGISTER_CLEANUP,
                                 .value = {PMIX_STRING, .data.string = path}};
    struct Completion completion = {0};
    OK(PMIx_Job_control_nb(NULL, 0, &cleanup, 1, on_control, &completion));
    OK(await_completion(&completion));
}

// A path that ends in a slash names no file, and must not cost the user a directory.
CASE(cleanup_of_directories) {
    char kept[4096], doomed[4096];
    char* here = getcwd(NULL, 0);
    snprintf(kept, sizeof kept, "%s/kept/,%s/kept", here, here);
    snprintf(doomed, sizeof doomed, "%s/doomed", here);
    const pmix_info_t as_file = {PMIX_REGISTER_CLEANUP,
                                 .value = {PMIX_STRING, .data.string = kept}};
    const pmix_info_t as_tree[] = {
        {PMIX_REGISTER_CLEANUP_DIR, .value = {PMIX_STRING, .data.string = doomed}},
        flag(PMIX_CLEANUP_RECURSIVE)};
    OK(PMIx_Job_control(NULL, 0, &as_file, 1, NULL, NULL));
    OK(PMIx_Job_control(NULL, 0, as_tree, 2, NULL, NULL));
}

CASE(standard_keys) {
    const pmix_data_array_t* procs = get(PMIX_RANK_WILDCARD, PMIX_LOCAL_PROCS)->data.darray;
    EXPECT(procs->type == PMIX_PROC && procs->size == variable("JOBSHELL_LOCAL_SIZE"));
    EXPECT(((pmix_proc_t*)procs->array)[variable("JOBSHELL_LOCAL_RANK")].rank == self.rank);
    EXPECT(get_number(self.rank, PMIX_REINCARNATION, PMIX_UINT32) == 0);
    EXPECT(get(PMIX_RANK_WILDCARD, PMIX_SERVER_RANK)->type == PMIX_PROC_RANK);
    EXPECT(get(PMIX_RANK_WILDCARD, PMIX_SERVER_NSPACE)->type == PMIX_STRING);
    EXPECT(strstr(get(PMIX_RANK_WILDCARD, PMIX_CMD_LINE)->data.string, "standard_keys"));
    EXPECT(!strcmp(get(PMIX_RANK_WILDCARD, PMIX_RM_NAME)->data.string, "jobshell"));
    EXPECT(!get(PMIX_RANK_WILDCARD, PMIX_SPAWNED)->data.flag);
    EXPECT(get(PMIX_RANK_WILDCARD, PMIX_AVAIL_PHYS_MEMORY)->data.uint64 > 0);
    EXPECT(job_number(PMIX_NUM_SLOTS) >= size);
    EXPECT(number(get(PMIX_RANK_WILDCARD, "OMPI_APP_SIZES")->data.string) == (int)size);
    EXPECT(!strcmp(get(next_rank(), PMIX_PSET_NAME)->data.string, "jobshell://app/0"));
}

CASE(pause_of_a_rank) {
    const pmix_proc_t target = peer(next_rank());
    const pmix_info_t request = flag(PMIX_JOB_CTRL_PAUSE);
    struct Completion completion = {0};
    OK(PMIx_Job_control_nb(&target, 1, &request, 1, on_control, &completion));
    EXPECT(await_completion(&completion) == PMIX_ERR_NOT_SUPPORTED);
}

CASE(subset_abort) {
    pmix_proc_t victim = peer(next_rank());
    EXPECT(PMIx_Abort(5, NULL, &victim, 1) == PMIX_ERR_PARAM_VALUE_NOT_SUPPORTED);
}
