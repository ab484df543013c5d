// Names, groups, events between processes, and spawned jobs.

#include "pmix_probe.h"

#include <signal.h>

static pmix_info_t text(const char* key, char* value) {
    pmix_info_t info = flag(key);
    info.value = (pmix_value_t){PMIX_STRING, .data.string = value};
    return info;
}

static void on_names(pmix_status_t status, pmix_pdata_t found[], size_t count, void* data) {
    ((struct Completion*)data)->number = count == 1 ? found[0].proc.rank : size;
    complete(status, data);
}

CASE(names) {
    char* keys[] = {"ocean", NULL};
    const pmix_info_t wait = flag(PMIX_WAIT);
    const pmix_info_t port = text("ocean", "port");
    pmix_pdata_t found = {.key = "ocean"};
    EXPECT(PMIx_Lookup(&found, 1, NULL, 0) == PMIX_ERR_NOT_FOUND);
    struct Completion awaited = {0};
    OK(PMIx_Lookup_nb(keys, &wait, 1, on_names, &awaited));
    barrier();
    if (self.rank == size - 1)
        OK(PMIx_Publish(&port, 1));
    OK(await_completion(&awaited));
    EXPECT(awaited.number == size - 1);
    OK(PMIx_Lookup(&found, 1, NULL, 0));
    EXPECT(!strcmp(found.value.data.string, "port") && !strcmp(found.proc.nspace, self.nspace));
    EXPECT(PMIx_Publish(&port, 1) == PMIX_EXISTS);
    barrier();
    if (self.rank == size - 1)
        OK(PMIx_Unpublish(keys, NULL, 0));
    barrier();
    EXPECT(PMIx_Lookup(&found, 1, NULL, 0) == PMIX_ERR_NOT_FOUND);
}

CASE(lookup_of_nothing) {
    const pmix_info_t wait = flag(PMIX_WAIT);
    pmix_pdata_t found = {.key = "ocean"};
    OK(PMIx_Lookup(&found, 1, &wait, 1));
}

static size_t construct(const char* name, const pmix_proc_t* members, size_t count) {
    pmix_info_t own = {PMIX_GROUP_LOCAL_CID, .value = {PMIX_SIZE, .data.size = self.rank + 100}};
    pmix_data_array_t shared = {PMIX_INFO, 1, &own};
    const pmix_info_t directives[] = {
        flag(PMIX_GROUP_ASSIGN_CONTEXT_ID),
        {PMIX_GROUP_INFO, .value = {PMIX_DATA_ARRAY, .data.darray = &shared}}};
    pmix_info_t* results = NULL;
    size_t result_count = 0, context = 0;
    OK(PMIx_Group_construct(name, members, count, directives, 2, &results, &result_count));
    for (size_t i = 0; i < result_count; ++i)
        if (!strcmp(results[i].key, PMIX_GROUP_CONTEXT_ID))
            context = results[i].value.data.size;
    PMIX_INFO_FREE(results, result_count);
    return context;
}

// The even and the odd ranks make a group of the same name, twice.
CASE(groups) {
    const size_t count = size / 2;
    pmix_proc_t* members = calloc(count, sizeof *members);
    for (size_t i = 0; i < count; ++i)
        members[i] = peer((self.rank + 2 * i) % size);
    size_t earlier = 0;
    for (int round = 0; round < 2; ++round) {
        const size_t context = construct("halves", members, count);
        EXPECT(context != 0 && context != earlier);
        earlier = context;
        const pmix_proc_t whole = {"halves", PMIX_RANK_WILDCARD};
        const pmix_proc_t second = {"halves", 1};
        pmix_value_t* value = NULL;
        OK(PMIx_Fence(&whole, 1, NULL, 0));
        OK(PMIx_Get(&second, PMIX_RANK, NULL, 0, &value));
        EXPECT(value->data.rank == self.rank % 2 + 2);
        OK(PMIx_Group_destruct("halves", NULL, 0));

        const pmix_info_t in_group = {PMIX_GROUP_CONTEXT_ID,
                                      .value = {PMIX_SIZE, .data.size = context}};
        OK(PMIx_Get(&members[1], PMIX_GROUP_LOCAL_CID, &in_group, 1, &value));
        EXPECT(value->data.size == members[1].rank + 100);
    }
    pmix_value_t own = {PMIX_SIZE, .data.size = earlier};
    OK(PMIx_Put(PMIX_GLOBAL, "context", &own));
    exchange();
    for (pmix_rank_t rank = 0; rank < size; ++rank)
        EXPECT((get(rank, "context")->data.size == earlier) == (rank % 2 == self.rank % 2));
}

CASE(process_sets) {
    char* keys[] = {PMIX_QUERY_NUM_PSETS, PMIX_QUERY_PSET_NAMES, PMIX_QUERY_PSET_MEMBERSHIP, NULL};
    pmix_info_t which = text(PMIX_PSET_NAME, get(self.rank, PMIX_PSET_NAME)->data.string);
    pmix_query_t query = {keys, &which, 1};
    pmix_info_t* results = NULL;
    size_t count = 0;
    OK(PMIx_Query_info(&query, 1, &results, &count));
    EXPECT(count == 3);
    EXPECT(results[0].value.data.size ==
           get_number(PMIX_RANK_WILDCARD, PMIX_JOB_NUM_APPS, PMIX_UINT32));
    EXPECT(strstr(results[1].value.data.string, which.value.data.string));
    const pmix_data_array_t* members = results[2].value.data.darray;
    EXPECT(members->size == get_number(self.rank, PMIX_APP_SIZE, PMIX_UINT32));
    const uint32_t app_rank = get_number(self.rank, PMIX_APP_RANK, PMIX_PROC_RANK);
    EXPECT(((pmix_proc_t*)members->array)[app_rank].rank == self.rank);
}

static struct Completion heard;

static void on_event(size_t handler, pmix_status_t code, const pmix_proc_t* source,
                     pmix_info_t info[], size_t info_count, pmix_info_t results[],
                     size_t result_count, pmix_event_notification_cbfunc_fn_t done, void* data) {
    (void)handler, (void)source, (void)results, (void)result_count;
    for (size_t i = 0; i < info_count; ++i)
        if (!strcmp(info[i].key, PMIX_EVENT_AFFECTED_PROC))
            heard.number = info[i].value.data.proc->rank;
    done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, data);
    complete(code, &heard);
}

// The odd ranks register their handlers only after the event.
CASE(event_for_the_job) {
    pmix_status_t code = PMIX_EXTERNAL_ERR_BASE - 2;
    pmix_proc_t subject = peer(3);
    const pmix_info_t about = {PMIX_EVENT_AFFECTED_PROC,
                               .value = {PMIX_PROC, .data.proc = &subject}};
    if (self.rank % 2 == 1)
        barrier();
    EXPECT(PMIx_Register_event_handler(&code, 1, NULL, 0, on_event, NULL, NULL) >= 0);
    if (self.rank == 0)
        OK(PMIx_Notify_event(code, &self, PMIX_RANGE_NAMESPACE, &about, 1, NULL, NULL));
    if (self.rank % 2 == 0)
        barrier();
    EXPECT(await_completion(&heard) == code && heard.number == 3);
}

// For a job under --with-ft ulfm.
CASE(death) {
    pmix_status_t codes[] = {PMIX_ERR_PROC_ABORTED_BY_SIG, PMIX_ERR_PROC_TERM_WO_SYNC};
    put_number(PMIX_GLOBAL, "will", 7);
    OK(PMIx_Commit());
    for (int round = 0; round < 20; ++round) // enough for other jobs' fences to go direct
        barrier();
    if (self.rank == size - 1)
        raise(SIGKILL);
    EXPECT(PMIx_Register_event_handler(codes, 2, NULL, 0, on_event, NULL, NULL) >= 0);
    await_completion(&heard);
    EXPECT(heard.number == size - 1);
    EXPECT(get_number(size - 1, "will", PMIX_UINT32) == 7);
}

static void meet(const char* other_job, uint32_t other_size) {
    pmix_proc_t both[] = {peer(PMIX_RANK_WILDCARD), {.rank = PMIX_RANK_WILDCARD}};
    snprintf(both[1].nspace, sizeof both[1].nspace, "%s", other_job);
    OK(PMIx_Connect(both, 2, NULL, 0));
    pmix_value_t* value = NULL;
    OK(PMIx_Get(&both[1], PMIX_JOB_SIZE, NULL, 0, &value));
    EXPECT(value->data.uint32 == other_size);
    for (pmix_proc_t other = both[1]; other_size > 0; --other_size) {
        other.rank = other_size - 1;
        OK(PMIx_Get(&other, "address", NULL, 0, &value));
        EXPECT(value->data.uint32 == other.rank);
    }
    OK(PMIx_Disconnect(both, 2, NULL, 0));
}

static pmix_status_t spawn_probes(char* program, char* name, int count, pmix_nspace_t child) {
    char parents[32];
    snprintf(parents, sizeof parents, "PARENTS=%u", size);
    char* argv[] = {program, name, NULL};
    char* env[] = {parents, NULL};
    const pmix_app_t app = {.cmd = program, .argv = argv, .env = env, .maxprocs = count};
    return PMIx_Spawn(NULL, 0, &app, 1, child);
}

CASE(spawn) {
    pmix_nspace_t child = "";
    pmix_value_t name = {PMIX_STRING, .data.string = child};
    put_number(PMIX_GLOBAL, "address", self.rank);
    if (self.rank == 1) {
        OK(spawn_probes(realpath("/proc/self/exe", NULL), "child", 2, child));
        OK(PMIx_Put(PMIX_GLOBAL, "child", &name));
    }
    exchange();
    meet(get(1, "child")->data.string, 2);
}

CASE(child) {
    const pmix_proc_t* parent = get(self.rank, PMIX_PARENT_ID)->data.proc;
    EXPECT(parent->rank == 1 && get(PMIX_RANK_WILDCARD, PMIX_SPAWNED)->data.flag);
    put_number(PMIX_GLOBAL, "address", self.rank);
    OK(PMIx_Commit());
    meet(parent->nspace, number(getenv("PARENTS")));
}

CASE(spawn_of_nothing) {
    pmix_nspace_t child = "";
    if (self.rank == 0)
        EXPECT(spawn_probes("./no-such-program", "child", 1, child) != PMIX_SUCCESS);
}

CASE(leave_names) {
    pmix_info_t info[] = {flag("by default"), {PMIX_PERSISTENCE, .value = {.type = PMIX_PERSIST}}};
    OK(PMIx_Publish(info, 1));
    info[0] = flag("for the session");
    info[1].value.data.persist = PMIX_PERSIST_SESSION;
    OK(PMIx_Publish(info, 2));
    info[0] = flag("for good");
    info[1].value.data.persist = PMIX_PERSIST_INDEF;
    OK(PMIx_Publish(info, 2));
}

// In a later job of the same pool.
CASE(find_names_left) {
    pmix_pdata_t names[] = {{.key = "by default"}, {.key = "for the session"}, {.key = "for good"}};
    EXPECT(PMIx_Lookup(&names[0], 1, NULL, 0) == PMIX_ERR_NOT_FOUND);
    EXPECT(PMIx_Lookup(&names[1], 1, NULL, 0) == PMIX_ERR_NOT_FOUND);
    OK(PMIx_Lookup(&names[2], 1, NULL, 0));
}
