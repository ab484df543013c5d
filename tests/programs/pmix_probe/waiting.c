// When a Get or a fence returns.

#include "pmix_probe.h"

#include <pthread.h>

// Only makes it likely that the others are waiting already. No result depends on it.
static void come_late(void) {
    usleep(100000);
}

CASE(optional_get) {
    const pmix_info_t optional = flag(PMIX_OPTIONAL);
    const pmix_info_t immediate = flag(PMIX_IMMEDIATE);
    put_number(PMIX_GLOBAL, "present", 1);
    exchange();
    for (pmix_rank_t rank = 0; rank < size; ++rank) {
        OK(try_get(rank, "present", &immediate));
        EXPECT(try_get(rank, "absent", &optional) == PMIX_ERR_NOT_FOUND);
        EXPECT(try_get(rank, "absent", &immediate) == PMIX_ERR_NOT_FOUND);
    }
}

CASE(timed_get) {
    const pmix_info_t one_second = {PMIX_TIMEOUT, .value = {PMIX_INT, .data.integer = 1}};
    if (self.rank != 0)
        EXPECT(try_get(0, "never", &one_second) == PMIX_ERR_TIMEOUT);
}

CASE(get_that_an_mpi_does_without) {
    pmix_info_t model = {PMIX_PROGRAMMING_MODEL, .value = {PMIX_STRING, .data.string = "MPI"}};
    exchange();
    OK(PMIx_Init(NULL, &model, 1));
    EXPECT(try_get(next_rank(), "never", NULL) == PMIX_ERR_NOT_FOUND);
    OK(PMIx_Finalize(NULL, 0));
}

CASE(uncommitted_put) {
    const pmix_info_t collect = flag(PMIX_COLLECT_DATA);
    const pmix_info_t optional = flag(PMIX_OPTIONAL);
    put_number(PMIX_GLOBAL, "draft", 1);
    OK(PMIx_Fence(NULL, 0, &collect, 1));
    EXPECT(get_number(self.rank, "draft", PMIX_UINT32) == 1);
    EXPECT(try_get(next_rank(), "draft", &optional) == PMIX_ERR_NOT_FOUND);
}

static void commit_late_and_read(void) {
    const pmix_info_t patient = {PMIX_TIMEOUT, .value = {PMIX_INT, .data.integer = 100}};
    if (self.rank == 0) {
        come_late();
        put_number(PMIX_GLOBAL, "late", 42);
        OK(PMIx_Commit());
    }
    OK(try_get(0, "late", &patient));
    EXPECT(get_number(0, "late", PMIX_UINT32) == 42);
}

CASE(late_commit) {
    commit_late_and_read();
}

CASE(late_second_commit) {
    put_number(PMIX_GLOBAL, "early", 1);
    exchange();
    commit_late_and_read();
}

CASE(uncollected_get) {
    put_number(PMIX_GLOBAL, "key", self.rank * 3);
    OK(PMIx_Commit());
    barrier();
    for (pmix_rank_t rank = 0; rank < size; ++rank)
        EXPECT(get_number(rank, "key", PMIX_UINT32) == rank * 3);
}

CASE(refreshed_get) {
    const pmix_info_t refresh = flag(PMIX_GET_REFRESH_CACHE);
    const pmix_proc_t owner = peer((self.rank + size / 2) % size);
    for (uint32_t round = 0; round < 3; ++round) {
        put_number(PMIX_GLOBAL, "key", round);
        OK(PMIx_Commit());
        barrier();
        pmix_value_t* found = NULL;
        OK(PMIx_Get(&owner, "key", &refresh, 1, &found));
        EXPECT(found->data.uint32 == round);
        barrier();
    }
}

CASE(get_from_any_rank) {
    if (self.rank == size - 1)
        put_number(PMIX_GLOBAL, "unique", 8);
    exchange();
    EXPECT(get_number(PMIX_RANK_UNDEF, "unique", PMIX_UINT32) == 8);
}

// As GASNet exchanges: every rank puts a key of its own, round after round.
CASE(gets_from_any_rank_in_rounds) {
    char key[32];
    for (uint32_t round = 0; round < 12; ++round) {
        snprintf(key, sizeof key, "%u-%u", round, self.rank);
        EXPECT(try_get(PMIX_RANK_UNDEF, key, NULL) == PMIX_ERR_NOT_FOUND);
        put_number(PMIX_GLOBAL, key, round + self.rank);
        exchange();
        for (pmix_rank_t owner = 0; owner < size; ++owner) {
            snprintf(key, sizeof key, "%u-%u", round, owner);
            EXPECT(get_number(PMIX_RANK_UNDEF, key, PMIX_UINT32) == round + owner);
        }
    }
}

// Across nodes, the later of these pass directly, unless a value is large or a rank is late.
CASE(many_fences) {
    static char large[100000];
    const pmix_value_t padding = {PMIX_BYTE_OBJECT, .data.bo = {large, sizeof large}};
    for (uint32_t round = 0; round < 200; ++round) {
        put_number(PMIX_GLOBAL, "round", round + self.rank);
        if (round % 50 == 20 && self.rank == round % size)
            OK(PMIx_Put(PMIX_GLOBAL, "padding", (pmix_value_t*)&padding));
        if (round == 100 && self.rank == 1)
            come_late();
        exchange();
        for (pmix_rank_t owner = 0; owner < size; ++owner)
            EXPECT(get_number(owner, "round", PMIX_UINT32) == round + owner);
        barrier();
    }
}

// No thread can have a stack of this size.
CASE(fence_nb_without_a_thread) {
    pthread_attr_t usual;
    pthread_attr_t impossible;
    EXPECT(pthread_getattr_default_np(&usual) == 0 && pthread_attr_init(&impossible) == 0);
    EXPECT(pthread_attr_setstacksize(&impossible, (size_t)1 << 60) == 0);
    EXPECT(pthread_setattr_default_np(&impossible) == 0);
    struct Completion completion = {0};
    EXPECT(PMIx_Fence_nb(NULL, 0, NULL, 0, complete, &completion) == PMIX_ERR_OUT_OF_RESOURCE);
    barrier();
    EXPECT(pthread_setattr_default_np(&usual) == 0);
    OK(PMIx_Fence_nb(NULL, 0, NULL, 0, complete, &completion));
    OK(await_completion(&completion));
}

CASE(get_ownership) {
    const pmix_info_t in_place = flag(PMIX_GET_STATIC_VALUES);
    const pmix_info_t lent = flag(PMIX_GET_POINTER_VALUES);
    const pmix_proc_t owner = peer(next_rank());
    put_number(PMIX_GLOBAL, "key", 6);
    exchange();
    pmix_value_t storage = {0};
    pmix_value_t* found = &storage;
    OK(PMIx_Get(&owner, "key", &in_place, 1, &found));
    EXPECT(found == &storage && storage.data.uint32 == 6);
    found = NULL;
    EXPECT(PMIx_Get(&owner, "key", &in_place, 1, &found) == PMIX_ERR_BAD_PARAM);
    OK(PMIx_Get(&owner, "key", &lent, 1, &found));
    EXPECT(found->data.uint32 == 6);
}

static void on_value(pmix_status_t status, pmix_value_t* value, void* data) {
    if (status == PMIX_SUCCESS)
        ((struct Completion*)data)->number = value->data.uint32;
    complete(status, data);
}

// Every rank asks before any commits, so a Get_nb that blocked would hang.
CASE(get_nb) {
    const pmix_info_t patient = {PMIX_TIMEOUT, .value = {PMIX_INT, .data.integer = 100}};
    const pmix_proc_t owner = peer(next_rank());
    struct Completion completion = {0};
    OK(PMIx_Get_nb(&owner, "key", &patient, 1, on_value, &completion));
    barrier();
    put_number(PMIX_GLOBAL, "key", self.rank + 10);
    OK(PMIx_Commit());
    OK(await_completion(&completion));
    EXPECT(completion.number == owner.rank + 10);
}

static void start_fence(struct Completion* completion) {
    static pmix_info_t collect;
    collect = flag(PMIX_COLLECT_DATA);
    const pmix_status_t status = PMIx_Fence_nb(NULL, 0, &collect, 1, complete, completion);
    if (status == PMIX_OPERATION_SUCCEEDED)
        complete(PMIX_SUCCESS, completion);
    else
        OK(status);
}

// The last rank enters only after rank 0's call has returned.
CASE(fence_nb) {
    struct Completion completion = {0};
    put_number(PMIX_GLOBAL, "key", self.rank);
    OK(PMIx_Commit());
    if (self.rank == size - 1)
        await_file("returned");
    start_fence(&completion);
    if (self.rank == 0) {
        EXPECT(!completion.done);
        create_file("returned");
    }
    OK(await_completion(&completion));
    EXPECT(get_number(next_rank(), "key", PMIX_UINT32) == next_rank());
}

CASE(overlapping_fences) {
    struct Completion completions[5] = {0};
    for (size_t i = 0; i < COUNT(completions); ++i)
        start_fence(&completions[i]);
    barrier();
    for (size_t i = 0; i < COUNT(completions); ++i)
        OK(await_completion(&completions[i]));
}

static void expect_fence_to_hold(const pmix_proc_t* members, size_t count, pmix_rank_t late,
                                 const char* file) {
    if (self.rank == late) {
        come_late();
        create_file(file);
    }
    OK(PMIx_Fence(members, count, NULL, 0));
    EXPECT(access(file, F_OK) == 0);
}

CASE(fence_holds) {
    const pmix_proc_t everyone = peer(PMIX_RANK_WILDCARD);
    expect_fence_to_hold(NULL, 0, size - 1, "first");
    expect_fence_to_hold(&everyone, 1, 0, "second");
}

// The even ranks finish theirs before the odd ranks begin, each listing the members in its own
// order.
CASE(subset_fences) {
    const pmix_info_t collect = flag(PMIX_COLLECT_DATA);
    const pmix_rank_t odd = self.rank % 2;
    const size_t count = size / 2;
    pmix_proc_t* members = calloc(count, sizeof *members);
    for (size_t i = 0; i < count; ++i)
        members[i] = peer((self.rank + 2 * i) % size);
    if (odd)
        await_file("even done");
    expect_fence_to_hold(members, count, odd, odd ? "odd" : "even");
    put_number(PMIX_GLOBAL, "key", self.rank);
    OK(PMIx_Commit());
    OK(PMIx_Fence(members, count, &collect, 1));
    for (size_t i = 0; i < count; ++i)
        EXPECT(get_number(members[i].rank, "key", PMIX_UINT32) == members[i].rank);
    create_file("even done");
    free(members);
}

CASE(fences_of_neighbours) {
    const pmix_proc_t pair[] = {self, peer(self.rank ^ 1)};
    for (int round = 0; round < 50; ++round) {
        OK(PMIx_Fence(&self, 1, NULL, 0));
        OK(PMIx_Fence(pair, 2, NULL, 0));
        barrier();
    }
}

enum { thread_count = 4, keys_per_thread = 50 };

static void* put_keys(void* name) {
    char key[32];
    for (int i = 0; i < keys_per_thread; ++i) {
        snprintf(key, sizeof key, "%s%d", (char*)name, i);
        put_number(PMIX_GLOBAL, key, self.rank + i);
        OK(PMIx_Commit());
    }
    return NULL;
}

static void* get_keys(void* name) {
    char key[32];
    for (int i = 0; i < keys_per_thread; ++i) {
        snprintf(key, sizeof key, "%s%d", (char*)name, i);
        EXPECT(get_number(i % size, key, PMIX_UINT32) == i % size + i);
    }
    return NULL;
}

static void run_threads_beside_fences(void* (*work)(void*)) {
    char* names[thread_count] = {"a", "b", "c", "d"};
    pthread_t threads[thread_count];
    for (int i = 0; i < thread_count; ++i)
        EXPECT(pthread_create(&threads[i], NULL, work, names[i]) == 0);
    for (int i = 0; i < thread_count; ++i) {
        barrier();
        pthread_join(threads[i], NULL);
    }
}

CASE(threads) {
    run_threads_beside_fences(put_keys);
    exchange();
    run_threads_beside_fences(get_keys);
}
