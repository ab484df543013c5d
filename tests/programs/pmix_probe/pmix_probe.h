// PMIx's semantics, as the standard has them: pmix_probe CASE, on four ranks or more.
// Every case runs between one Init and one Finalize, and checks its own results.
#pragma once

#include "../probe.h"

#include <pmix.h>

#define OK(call) EXPECT((call) == PMIX_SUCCESS)

extern pmix_proc_t self;
extern pmix_rank_t size;

pmix_proc_t peer(pmix_rank_t rank);
pmix_rank_t next_rank(void);
uint32_t node_of(pmix_rank_t rank);
int on_this_node(pmix_rank_t rank);
pmix_info_t flag(const char* key);

void barrier(void);
void exchange(void); // Commit and a collecting fence
void put_number(pmix_scope_t scope, const char* key, uint32_t number);

// `directive` may be NULL. The value that get() returns is the caller's.
pmix_status_t try_get(pmix_rank_t rank, const char* key, const pmix_info_t* directive);
pmix_value_t* get(pmix_rank_t rank, const char* key);
uint32_t get_number(pmix_rank_t rank, const char* key, pmix_data_type_t type);

// For the callback of an _nb call: `data` is a Completion, which await_completion() returns from.
struct Completion {
    _Atomic int done;
    pmix_status_t status;
    uint32_t number;
};
void complete(pmix_status_t status, void* data);
pmix_status_t await_completion(struct Completion* completion);

// Each file lists its own cases here before main runs.
void add_case(struct Mode mode);
#define CASE(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void add_##name(void) {                                    \
        add_case((struct Mode)MODE(name));                                                         \
    }                                                                                              \
    static void name(void)
