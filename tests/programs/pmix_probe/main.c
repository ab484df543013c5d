#include "pmix_probe.h"

pmix_proc_t self;
pmix_rank_t size;

static struct Mode cases[128];
static size_t case_count;

void add_case(struct Mode mode) {
    EXPECT(case_count < COUNT(cases));
    cases[case_count++] = mode;
}

pmix_proc_t peer(pmix_rank_t rank) {
    pmix_proc_t proc = self;
    proc.rank = rank;
    return proc;
}

pmix_rank_t next_rank(void) {
    return (self.rank + 1) % size;
}

// Without the directive, OpenPMIx 4.2.2's client finds no id for another node.
uint32_t node_of(pmix_rank_t rank) {
    const pmix_info_t of_job = flag(PMIX_JOB_INFO);
    pmix_proc_t proc = self;
    proc.rank = rank;
    pmix_value_t* value = NULL;
    OK(PMIx_Get(&proc, PMIX_NODEID, &of_job, 1, &value));
    EXPECT(value->type == PMIX_UINT32);
    return value->data.uint32;
}

int on_this_node(pmix_rank_t rank) {
    return node_of(rank) == node_of(self.rank);
}

pmix_info_t flag(const char* key) {
    pmix_info_t info = {.value = {PMIX_BOOL, .data.flag = true}};
    snprintf(info.key, sizeof info.key, "%s", key);
    return info;
}

void barrier(void) {
    OK(PMIx_Fence(NULL, 0, NULL, 0));
}

void exchange(void) {
    const pmix_info_t collect = flag(PMIX_COLLECT_DATA);
    OK(PMIx_Commit());
    OK(PMIx_Fence(NULL, 0, &collect, 1));
}

void put_number(pmix_scope_t scope, const char* key, uint32_t number) {
    pmix_value_t value = {PMIX_UINT32, .data.uint32 = number};
    OK(PMIx_Put(scope, key, &value));
}

pmix_status_t try_get(pmix_rank_t rank, const char* key, const pmix_info_t* directive) {
    const pmix_proc_t owner = peer(rank);
    pmix_value_t* value = NULL;
    const pmix_status_t status = PMIx_Get(&owner, key, directive, directive ? 1 : 0, &value);
    if (status == PMIX_SUCCESS)
        PMIX_VALUE_RELEASE(value);
    return status;
}

pmix_value_t* get(pmix_rank_t rank, const char* key) {
    const pmix_proc_t owner = peer(rank);
    pmix_value_t* value = NULL;
    expect(PMIx_Get(&owner, key, NULL, 0, &value) == PMIX_SUCCESS, key, "PMIx_Get", (int)rank);
    return value;
}

uint32_t get_number(pmix_rank_t rank, const char* key, pmix_data_type_t type) {
    pmix_value_t* value = get(rank, key);
    expect(value->type == type, key, "type of value", (int)rank);
    const uint32_t result = type == PMIX_UINT16 ? value->data.uint16 : value->data.uint32;
    free(value);
    return result;
}

void complete(pmix_status_t status, void* data) {
    struct Completion* completion = data;
    completion->status = status;
    EXPECT(completion->done++ == 0);
}

pmix_status_t await_completion(struct Completion* completion) {
    while (!completion->done)
        usleep(200);
    return completion->status;
}

int main(int argc, char** argv) {
    EXPECT(argc == 2);
    EXPECT(!PMIx_Initialized());
    EXPECT(PMIx_Commit() == PMIX_ERR_INIT);
    OK(PMIx_Init(&self, NULL, 0));
    size = get_number(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32);
    run_mode(cases, case_count, argv[1]);
    barrier();
    printf("passed%s\n", maps_native_memory() ? " on native" : "");
    OK(PMIx_Finalize(NULL, 0));
    EXPECT(!PMIx_Initialized());
    return 0;
}
