// What Put takes and Get gives back.

#include "pmix_probe.h"

static void put_and_exchange(const char* key, pmix_value_t value) {
    OK(PMIx_Put(PMIX_GLOBAL, key, &value));
    exchange();
}

#define PLAIN(type, member, ...)                                                                   \
    { {type, .data.member = __VA_ARGS__}, sizeof(((pmix_value_t*)0)->data.member) }

CASE(plain_types) {
    struct {
        pmix_value_t value;
        size_t bytes;
    } samples[] = {
        PLAIN(PMIX_BOOL, flag, true),
        PLAIN(PMIX_BYTE, byte, 0xfe),
        PLAIN(PMIX_SIZE, size, SIZE_MAX - 1),
        PLAIN(PMIX_PID, pid, 4000000),
        PLAIN(PMIX_INT, integer, -123456),
        PLAIN(PMIX_INT8, int8, INT8_MIN),
        PLAIN(PMIX_INT16, int16, INT16_MIN),
        PLAIN(PMIX_INT32, int32, INT32_MIN),
        PLAIN(PMIX_INT64, int64, INT64_MIN),
        PLAIN(PMIX_UINT, uint, 4000000000U),
        PLAIN(PMIX_UINT8, uint8, UINT8_MAX),
        PLAIN(PMIX_UINT16, uint16, UINT16_MAX),
        PLAIN(PMIX_UINT32, uint32, UINT32_MAX),
        PLAIN(PMIX_UINT64, uint64, UINT64_MAX),
        PLAIN(PMIX_FLOAT, fval, -1.5F),
        PLAIN(PMIX_DOUBLE, dval, 1048576.25),
        PLAIN(PMIX_TIMEVAL, tv, {1700000000, 999999}),
        PLAIN(PMIX_TIME, time, 5000000000),
        PLAIN(PMIX_STATUS, status, PMIX_ERR_TIMEOUT),
        PLAIN(PMIX_PROC_RANK, rank, PMIX_RANK_WILDCARD),
        PLAIN(PMIX_PERSIST, persist, PMIX_PERSIST_APP),
        PLAIN(PMIX_SCOPE, scope, PMIX_REMOTE),
        PLAIN(PMIX_DATA_RANGE, range, PMIX_RANGE_SESSION),
        PLAIN(PMIX_PROC_STATE, state, PMIX_PROC_STATE_RUNNING),
    };
    for (size_t i = 0; i < COUNT(samples); ++i)
        OK(PMIx_Put(PMIX_GLOBAL, PMIx_Data_type_string(samples[i].value.type), &samples[i].value));
    exchange();
    for (pmix_rank_t rank = 0; rank < size; ++rank)
        for (size_t i = 0; i < COUNT(samples); ++i) {
            const char* name = PMIx_Data_type_string(samples[i].value.type);
            pmix_value_t* found = get(rank, name);
            EXPECT(found->type == samples[i].value.type);
            expect(!memcmp(&found->data, &samples[i].value.data, samples[i].bytes), name, __FILE__,
                   __LINE__);
            free(found);
        }
}

CASE(strings_and_procs) {
    char text[] = "caf\xe9 = \"x\"\n";
    pmix_value_t copied = {PMIX_STRING, .data.string = text};
    OK(PMIx_Put(PMIX_GLOBAL, "a key, with \xff in it", &copied));
    text[0] = '?';
    put_and_exchange("empty", (pmix_value_t){PMIX_STRING, .data.string = ""});
    put_and_exchange("no bytes", (pmix_value_t){PMIX_BYTE_OBJECT});
    put_and_exchange("proc", (pmix_value_t){PMIX_PROC, .data.proc = &self});

    EXPECT(!strcmp(get(next_rank(), "a key, with \xff in it")->data.string, "caf\xe9 = \"x\"\n"));
    EXPECT(!strcmp(get(next_rank(), "empty")->data.string, ""));
    EXPECT(get(next_rank(), "no bytes")->data.bo.size == 0);
    pmix_value_t* found = get(next_rank(), "proc");
    EXPECT(found->data.proc->rank == next_rank() && !strcmp(found->data.proc->nspace, self.nspace));
    PMIX_VALUE_RELEASE(found);
}

static pmix_value_t* array_of_next_rank(const char* key, pmix_data_array_t array) {
    put_and_exchange(key, (pmix_value_t){PMIX_DATA_ARRAY, .data.darray = &array});
    pmix_value_t* found = get(next_rank(), key);
    EXPECT(found->type == PMIX_DATA_ARRAY);
    EXPECT(found->data.darray->type == array.type && found->data.darray->size == array.size);
    return found;
}

CASE(data_arrays) {
    uint64_t numbers[] = {1, UINT64_MAX, self.rank};
    pmix_data_array_t number_array = {PMIX_UINT64, COUNT(numbers), numbers};
    pmix_value_t* found = array_of_next_rank("numbers", number_array);
    EXPECT(((uint64_t*)found->data.darray->array)[2] == next_rank());
    PMIX_VALUE_RELEASE(found);

    char* words[] = {"one", "two"};
    found = array_of_next_rank("words", (pmix_data_array_t){PMIX_STRING, COUNT(words), words});
    EXPECT(!strcmp(((char**)found->data.darray->array)[1], "two"));
    PMIX_VALUE_RELEASE(found);

    pmix_info_t infos[] = {{"name", .value = {PMIX_STRING, .data.string = "eth0"}},
                           {"nested", .value = {PMIX_DATA_ARRAY, .data.darray = &number_array}}};
    found = array_of_next_rank("infos", (pmix_data_array_t){PMIX_INFO, COUNT(infos), infos});
    const pmix_info_t* got = found->data.darray->array;
    EXPECT(!strcmp(got[0].key, "name") && !strcmp(got[0].value.data.string, "eth0"));
    EXPECT(((uint64_t*)got[1].value.data.darray->array)[2] == next_rank());
    PMIX_VALUE_RELEASE(found);
}

static char pattern(size_t at, pmix_rank_t rank) {
    return (char)(at % 251 + rank);
}

CASE(large_values) {
    enum { bytes = 9 << 20 };
    char* blob = malloc(bytes);
    for (size_t at = 0; at < bytes; ++at)
        blob[at] = pattern(at, self.rank);
    put_and_exchange("blob", (pmix_value_t){PMIX_BYTE_OBJECT, .data.bo = {blob, bytes}});
    free(blob);

    const pmix_rank_t opposite = (self.rank + size / 2) % size;
    pmix_value_t* found = get(opposite, "blob");
    EXPECT(found->data.bo.size == bytes);
    for (size_t at = 0; at < bytes; ++at)
        EXPECT(found->data.bo.bytes[at] == pattern(at, opposite));
    PMIX_VALUE_RELEASE(found);
}

CASE(many_keys) {
    enum { count = 1000 };
    char key[32];
    for (int i = 0; i < count; ++i) {
        snprintf(key, sizeof key, "key%d", i);
        put_number(PMIX_GLOBAL, key, i * size + self.rank);
    }
    exchange();
    for (int i = 0; i < count; ++i) {
        snprintf(key, sizeof key, "key%d", i);
        EXPECT(get_number(i % size, key, PMIX_UINT32) == i * size + i % size);
    }
}

CASE(overwritten_keys) {
    for (uint32_t round = 0; round < 5; ++round) {
        put_number(PMIX_GLOBAL, "key", 999);
        put_number(PMIX_GLOBAL, "key", round);
        exchange();
        for (pmix_rank_t rank = 0; rank < size; ++rank)
            EXPECT(get_number(rank, "key", PMIX_UINT32) == round);
        barrier();
    }
}

static void put_in_each_scope(void) {
    put_number(PMIX_LOCAL, "local", 1);
    put_number(PMIX_REMOTE, "remote", 2);
    put_number(PMIX_GLOBAL, "global", 3);
    put_number(PMIX_INTERNAL, "internal", 4);
    exchange();
}

CASE(scopes) {
    const pmix_info_t optional = flag(PMIX_OPTIONAL);
    put_in_each_scope();
    EXPECT(get_number(self.rank, "internal", PMIX_UINT32) == 4);
    for (pmix_rank_t rank = next_rank(); rank != self.rank; rank = (rank + 1) % size) {
        const int near = on_this_node(rank);
        EXPECT(get_number(rank, "global", PMIX_UINT32) == 3);
        EXPECT(get_number(rank, near ? "local" : "remote", PMIX_UINT32) == (near ? 1 : 2));
        EXPECT(try_get(rank, "internal", &optional) != PMIX_SUCCESS);
        if (!near)
            EXPECT(try_get(rank, "local", &optional) != PMIX_SUCCESS);
    }
}

CASE(outside_scope) {
    put_in_each_scope();
    for (pmix_rank_t rank = next_rank(); rank != self.rank; rank = (rank + 1) % size)
        EXPECT(try_get(rank, on_this_node(rank) ? "remote" : "local", NULL) ==
               PMIX_ERR_EXISTS_OUTSIDE_SCOPE);
}

CASE(stored_internally) {
    const pmix_info_t optional = flag(PMIX_OPTIONAL);
    const pmix_proc_t other = peer(next_rank());
    pmix_value_t note = {PMIX_UINT32, .data.uint32 = 77};
    OK(PMIx_Store_internal(&other, "note", &note));
    exchange();
    EXPECT(get_number(other.rank, "note", PMIX_UINT32) == 77);
    EXPECT(try_get(self.rank, "note", &optional) == PMIX_ERR_NOT_FOUND);
}

CASE(refused_puts) {
    pmix_value_t value = {PMIX_UINT32};
    EXPECT(PMIx_Put(PMIX_GLOBAL, "pmix.mine", &value) == PMIX_ERR_BAD_PARAM);

    char key[PMIX_MAX_KEYLEN + 2] = "";
    memset(key, 'k', PMIX_MAX_KEYLEN + 1);
    EXPECT(PMIx_Put(PMIX_GLOBAL, key, &value) == PMIX_ERR_BAD_PARAM);
    key[PMIX_MAX_KEYLEN] = '\0';
    put_number(PMIX_GLOBAL, key, 5);

    const size_t too_many = ((size_t)1 << 30) + 1;
    value = (pmix_value_t){PMIX_BYTE_OBJECT, .data.bo = {calloc(too_many, 1), too_many}};
    EXPECT(PMIx_Put(PMIX_GLOBAL, "huge", &value) != PMIX_SUCCESS);
    free(value.data.bo.bytes);

    exchange();
    EXPECT(get_number(next_rank(), key, PMIX_UINT32) == 5);
}

static void print_memory_of_shell(void) {
    char command[96];
    snprintf(command, sizeof command, "grep VmHWM /proc/%d/status", getppid());
    EXPECT(self.rank != 0 || system(command) == 0);
}

CASE(one_key_many_times) {
    static char bytes[1024];
    pmix_value_t value = {PMIX_BYTE_OBJECT, .data.bo = {bytes, sizeof bytes}};
    for (int round = 0; round < 100000; ++round) {
        OK(PMIx_Put(PMIX_GLOBAL, "key", &value));
        OK(PMIx_Commit());
    }
    exchange();
    print_memory_of_shell();
}

CASE(forty_megabytes) {
    enum { bytes = 40 << 20 };
    put_and_exchange("blob",
                     (pmix_value_t){PMIX_BYTE_OBJECT, .data.bo = {calloc(bytes, 1), bytes}});
    barrier();
    print_memory_of_shell();
}

// For a job under ulimit -f.
CASE(file_size_limit) {
    enum { bytes = 4 << 20 };
    pmix_value_t value = {PMIX_BYTE_OBJECT, .data.bo = {calloc(bytes, 1), bytes}};
    OK(PMIx_Put(PMIX_GLOBAL, "blob", &value));
    EXPECT(PMIx_Commit() == PMIX_ERR_OUT_OF_RESOURCE);
}

// A search of the uncommitted keys for each Get would outlast the test.
CASE(own_uncommitted_keys) {
    const uint32_t count = self.rank == 0 ? 200000 : 1;
    char key[32];
    for (int pass = 0; pass < 2; ++pass)
        for (uint32_t i = 0; i < count; ++i) {
            snprintf(key, sizeof key, "key%u", i);
            if (pass == 0)
                put_number(PMIX_GLOBAL, key, i);
            else
                EXPECT(get_number(self.rank, key, PMIX_UINT32) == i);
        }
}
