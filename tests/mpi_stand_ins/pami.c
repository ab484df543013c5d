// PAMI, as far as is known: it finds PMIx by dlopen and dlsym, and exchanges addresses itself.
// The name that it opens is not known, so PAMI_STAND_IN_PMIX may give one. With
// PAMI_STAND_IN_CURIOUS it also asks for a symbol, a key and a service that it will not get.

#include "../programs/probe.h"

#include <dlfcn.h>
#include <pmix.h>

static void* library;
static pmix_proc_t self;
static int job_size;

#define CALL(function) ((__typeof__(function)*)dlsym(library, #function))

static int get(pmix_rank_t rank, const char* name) {
    pmix_proc_t owner = self;
    owner.rank = rank;
    pmix_key_t key = "";
    snprintf(key, sizeof key, "%s", name);
    pmix_value_t* value = NULL;
    if (CALL(PMIx_Get)(&owner, key, NULL, 0, &value) != PMIX_SUCCESS)
        return -1;
    const int number = (int)value->data.uint32;
    free(value); // as the macros of PMIx 3 do
    return number;
}

static void ask_in_vain(void) {
    EXPECT(dlsym(library, "PMIx_Only_at_IBM") == NULL);
    EXPECT(get(PMIX_RANK_WILDCARD, "pmix.only.at.ibm") == -1);
    EXPECT(CALL(PMIx_Get_credential)(NULL, 0, NULL) != PMIX_SUCCESS);
}

void backend_init(int* rank, int* size) {
    const char* name = getenv("PAMI_STAND_IN_PMIX");
    library = dlopen(name != NULL ? name : "libpmix.so", RTLD_NOW);
    EXPECT(library != NULL);
    EXPECT(CALL(PMIx_Init)(&self, NULL, 0) == PMIX_SUCCESS);
    *rank = (int)self.rank;
    *size = job_size = get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE);
    EXPECT(get(PMIX_RANK_WILDCARD, PMIX_NPROC_OFFSET) == 0);
    EXPECT(get(self.rank, PMIX_GLOBAL_RANK) == *rank);
    EXPECT(number(getenv("JSM_NAMESPACE_RANK")) == *rank);
    if (getenv("PAMI_STAND_IN_CURIOUS") != NULL)
        ask_in_vain();
}

int backend_sum(int value) {
    const pmix_key_t key = "pami.address";
    pmix_value_t address = {.type = PMIX_UINT32, .data.uint32 = (uint32_t)value};
    const pmix_info_t collect = {.key = PMIX_COLLECT_DATA,
                                 .value = {.type = PMIX_BOOL, .data.flag = true}};
    EXPECT(CALL(PMIx_Put)(PMIX_GLOBAL, key, &address) == PMIX_SUCCESS);
    EXPECT(CALL(PMIx_Commit)() == PMIX_SUCCESS);
    EXPECT(CALL(PMIx_Fence)(NULL, 0, &collect, 1) == PMIX_SUCCESS);
    int sum = 0;
    for (int rank = 0; rank < job_size; ++rank)
        sum += get(rank, key);
    return sum;
}

void backend_finalize(void) {
    EXPECT(CALL(PMIx_Fence)(NULL, 0, NULL, 0) == PMIX_SUCCESS);
    EXPECT(CALL(PMIx_Finalize)(NULL, 0) == PMIX_SUCCESS);
}
